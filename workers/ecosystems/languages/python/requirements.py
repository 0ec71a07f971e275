"""What a Python project needs: its interpreter, its packages for testing, and the versions of its checkers."""

import configparser
import re
import tomllib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from orchestrator.core.errors import InputError
from workers.ecosystems.conventions import testing_jobs
from workers.ecosystems.ecosystem import Project, pick, says

STARTS_TESTS = r"\b(pytest|unittest|tox|nox)\b|manage\.py test"
PYTEST_SETTINGS = ("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")
_TEST_GROUP = re.compile(r"(?i)^(tests?|testing|test[-_].*)$")
_DEV_GROUP = re.compile(r"(?i)^(dev|develop|development)$")
_FOR_TESTS = r"(dev|develop|development|local|tests?|testing|for[-_]tests?)"
_REQUIREMENTS = re.compile(
    rf"(requirements([-_.]{_FOR_TESTS})?|{_FOR_TESTS}[-_.]requirements|tests?/requirements"
    rf"|requirements/(base|common|requirements|(requirements[-_])?{_FOR_TESTS}))\.txt"
)
_PLUGINS = {
    "pytest-django": r"^\s*DJANGO_SETTINGS_MODULE\s*=",
    "pytest-cov": r"""(^|[\s"'=])--cov\b""",
    "pytest-asyncio": r"^asyncio_mode\s*=",
}
"""Each plug-in, with the sign that pytest's settings rely on it."""
FOR_TESTING = re.compile(r"pytest[\w-]*|httpx|mock|faker|freezegun|factory[-_]boy|responses|hypothesis|coverage", re.I)


def pyproject(project: Project) -> dict[str, Any]:
    try:
        return tomllib.loads(project.text("pyproject.toml"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"pyproject.toml is not valid TOML: {error}") from None


def setting(project: Project, key: str) -> Any:
    return pick(pyproject(project), [key])[key]


def table(project: Project, key: str) -> dict[str, Any]:
    return found if isinstance(found := setting(project, key), dict) else {}


def interpreter(project: Project) -> str:
    """The version of Python that the project names, or nothing. uv reads `requires-python` by itself."""
    places = [
        (r"\A(?:#.*\n)*(3\.\d+(?:\.\d+)?)\s", project.text(".python-version") + "\n"),
        (r"^python +(3\.\d+)", project.text(".tool-versions")),
        (r"""^python_(?:full_)?version *= *["'](3\.\d+)""", project.text("Pipfile")),
        (
            r"\A(?:~|==)?(3\.\d+)(?:\.[\d*]+)?$|\A(?:\^|>=) *(?=3\.1[2-9])(3\.\d+)",
            str(setting(project, "tool.poetry.dependencies.python")),
        ),
    ]
    if not (
        setting(project, "project.requires-python") or setting(project, "tool.poetry") or "setup.py" in project.files
    ):
        # An application's pinned packages are those for the Python that it is deployed on.
        places += [
            (r"^FROM +(?:--\S+ +)?python:(3\.\d+)", project.text("Dockerfile")),
            (r"\Apython-(3\.\d+)", project.text("runtime.txt")),
            (r"""python-version: *\[?["']?(3\.\d+)[.\dx]*["']?]?\s*$""", testing_jobs(project, STARTS_TESTS)),
        ]
    found = next(filter(None, (re.search(pattern, text, re.MULTILINE) for pattern, text in places)), None)
    version = next(filter(None, found.groups())) if found else ""
    is_too_old = not version or int(version.split(".")[1]) < 12
    return "3.12" if is_too_old and says(r"(?i)^django *[=~>]= *6\.", "requirements.txt")(project) else version


def extras(project: Project) -> list[str]:
    listed = project.text("setup.py").partition("extras_require")[2].partition("}")[0]
    names = re.findall(r"""["'](\w+)["']\s*:""", listed)
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):
        parser.read_string(project.text("setup.cfg"))
        names += parser.options("options.extras_require")
    names += table(project, "project.optional-dependencies")
    return _wanted(project, names, r"""\.["']?\[([\w, -]+)]|--extras?[ =]([\w-]+)""", "--all-extras")


def groups(project: Project) -> list[str]:
    return _wanted(project, table(project, "dependency-groups"), r"--group[ =]([\w-]+)", "--all-groups")


def files(project: Project) -> list[str]:
    """The requirements files. A `requirements.txt` that only points to production's gives way to the others."""
    in_ci = re.findall(r"\bpip3? install .*?-r +(?:\./)?([\w./-]+\.txt)", testing_jobs(project, STARTS_TESTS))
    found = sorted(filter(_REQUIREMENTS.fullmatch, project.files)) or [
        path for path in in_ci[:1] if path in project.files
    ]
    only_points = not re.search(r"(?m)^(?!#|-r )\S", project.text("requirements.txt"))
    stands_alone = any(
        re.search(r"(?m)^-r (?!.*requirements\.txt)", project.text(path)) for path in found if "/" in path
    )
    return [path for path in found if not (path == "requirements.txt" and only_points and stands_alone)]


def undeclared(project: Project) -> list[str]:
    """The packages for testing that only a tool's own table, pytest's settings or a CI job asks for."""
    tables = ("uv.dev-dependencies", "rye.dev-dependencies", "hatch.envs.hatch-test.extra-dependencies")
    listed = [setting(project, f"tool.{key}") for key in tables]
    for parent, key in (("tool.pdm.dev-dependencies", ""), ("tool.hatch.envs", ".dependencies")):
        names = table(project, parent)
        listed += [setting(project, f"{parent}.{name}{key}") for name in _for_tests(names) or ["default"]]
    plugins = (name for name, sign in _PLUGINS.items() if says(sign, *PYTEST_SETTINGS)(project))
    # A package with a source of its own is not its namesake in the index.
    sourced = setting(project, "tool.uv.sources") or ()
    declared = (
        str(each) for each in _parsed(text for each in listed for text in each or ()) if each.name not in sourced
    )
    return [*dict.fromkeys([*declared, *filter(FOR_TESTING.fullmatch, installed_in_ci(project)), *plugins])]


def installed_in_ci(project: Project) -> list[str]:
    """The words that the CI job and tox give to pip, less their versions."""
    tox = re.search(r"(?ms)^\[testenv]\s*$(?:(?!^\[).)*?^deps\s*=(.*?)(?=^\S|\Z)", project.text("tox.ini"))
    in_ci = " ".join(re.findall(r"\bpip3? install (.*)", testing_jobs(project, STARTS_TESTS))).split()
    return [re.split(r"[=<>~!\[;]", word.strip("\"'"))[0] for word in (*in_ci, *(tox[1].split() if tox else ()))]


def pinned(project: Project, name: str) -> str:
    """A checker as a requirement: in the version that is locked, or pinned for pre-commit, or else declared."""
    locks = "".join(map(project.text, ("uv.lock", "poetry.lock", "pdm.lock")))
    exact = (
        re.search(rf'(?m)^name = "{name}"\r?\nversion = "(.+)"', locks)
        or re.search(rf'(?s)"{name}": \{{[^{{}}]*?"version": "==([^"]+)"', project.text("Pipfile.lock"))
        or re.search(
            rf"""repo: \S+[/-]{name}(?:-pre-commit(?:-mirror)?)?(?:\.git)?["'/]*\s+(?:#.*\s+)*"""
            r"""rev: +["']?(?:\w{40} +# frozen: )?v?(\d+\.\d[\w.]*)""",
            project.text(".pre-commit-config.yaml"),
        )
    )
    if exact:
        return f"{name}=={exact[1]}"
    lists = sorted(path for path in project.files if re.fullmatch(r"[^/]*requirements[^/]*(/[^/]+)?\.txt", path))
    text = "\n".join(map(project.text, ("pyproject.toml", *lists, "setup.cfg", "setup.py", "tox.ini")))
    found = re.findall(rf"""(?m)(?:^\s*|["'])({name} *[=~<>]=? *\d[\d.*]*(?:, *[=~<>!]=? *\d[\d.*]*)*)""", text)
    return next((str(each) for each in _parsed(found)), name)


def _wanted(project: Project, names: Collection[str], named: str, every: str) -> list[str]:
    """Those for tests, and those that the CI job asks for, by the pattern `named` or the flag `every`."""
    jobs = testing_jobs(project, STARTS_TESTS)
    asked = {name.strip() for each in re.findall(named, jobs) for name in "".join(each).split(",")}
    # Those that exclude one another cannot all be had, and no test needs the documentation's.
    if every in jobs and not setting(project, "tool.uv.conflicts"):
        asked |= {name for name in names if not name.startswith("doc")}
    return sorted({*_for_tests(names), *asked.intersection(names)})


def _for_tests(names: Collection[str]) -> list[str]:
    return sorted(set(filter(_TEST_GROUP.match, names)) or set(filter(_DEV_GROUP.match, names)))


def _parsed(texts: Iterable[object]) -> Iterator[Requirement]:
    for text in texts:
        with suppress(InvalidRequirement):
            if not (requirement := Requirement(str(text))).url:
                yield requirement
