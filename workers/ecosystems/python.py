"""Python."""

import configparser
import re
import shlex
import tomllib
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from orchestrator.core.errors import InputError
from workers.ecosystems.ecosystem import DetectedCommand, Ecosystem, Project, always, either, fitting, has, says

_TEST_GROUP = re.compile(r"(?i)^(tests?|testing|test[-_].*)$")
_DEV_GROUP = re.compile(r"(?i)^(dev|develop|development)$")
_REQUIREMENTS = re.compile(
    r"^(requirements([-_.](dev|tests?|testing))?|(dev|tests?)[-_.]requirements|tests?/requirements"
    r"|requirements/(base|dev|tests?|testing))\.txt$"
)
_TESTS = ("tests/", "test_*.py", "*_test.py", "tests.py", "/test.py", "conftest.py", "__snapshots__/")
_DJANGO = re.compile(r"""DJANGO_SETTINGS_MODULE["'],\s*["']([\w.]+)""")
_PYTEST_SETTINGS = ("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")
_HOOKS = ".pre-commit-config.yaml"


def _pyproject(project: Project) -> dict[str, Any]:
    try:
        return tomllib.loads(project.text("pyproject.toml"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"pyproject.toml is not valid TOML: {error}") from None


def _for_tests(names: Collection[str]) -> list[str]:
    return sorted(set(filter(_TEST_GROUP.match, names)) or set(filter(_DEV_GROUP.match, names)))


def _extras(project: Project) -> list[str]:
    listed = project.text("setup.py").partition("extras_require")[2].partition("}")[0]
    names = re.findall(r"""["'](\w+)["']\s*:""", listed)
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):
        parser.read_string(project.text("setup.cfg"))
        names += parser.options("options.extras_require")
    return _for_tests([*_pyproject(project).get("project", {}).get("optional-dependencies", {}), *names])


def _groups(project: Project) -> list[str]:
    return [f"--group={name}" for name in _for_tests(_pyproject(project).get("dependency-groups", {}))]


def _runner(project: Project) -> list[str]:
    return ["pytest", *(["pytest-django"] if _DJANGO.search(project.text("manage.py")) else [])]


def _checkers(project: Project) -> str:
    """Installs those that the project's environment lacks, in the versions that it has locked. Each gets one of its
    own, so that the code cannot come to rely on a package that only a checker has brought."""
    locks = project.text("uv.lock") + project.text("poetry.lock")
    locked = dict(re.findall(r'(?m)^name = "(.+)"\r?\nversion = "(.+)"', locks))
    names = dict.fromkeys(check.split()[0] for check in fitting(_CHECKS, project))
    wanted = {name: shlex.quote(f"{name}=={locked[name]}" if name in locked else name) for name in names}
    return "".join(f" && {{ [ -e .venv/bin/{name} ] || uv tool install -q {each}; }}" for name, each in wanted.items())


def _uv(project: Project) -> str:
    chosen = [*(f"--extra={name}" for name in _extras(project)), *_groups(project)]
    sync = ["uv", "sync", *(["--no-default-groups"] if chosen else []), *chosen]
    return f"{shlex.join(sync)} && uv pip install {shlex.join(_runner(project))}{_checkers(project)}"


def _poetry(project: Project) -> str:
    poetry = "uv tool run poetry --no-interaction"
    extras = "".join(f" --extras={shlex.quote(name)}" for name in _extras(project))
    return (
        f"uv venv && . .venv/bin/activate && {{ {poetry} check --lock || {poetry} lock; }}"
        f" && {poetry} install --all-groups{extras} && uv pip install {shlex.join(_runner(project))}"
        f"{_checkers(project)}"
    )


def _pip(project: Project) -> str:
    pyproject, extras = _pyproject(project), _extras(project)
    installable = "setup.py" in project.files or "project" in pyproject or "build-system" in pyproject
    wanted = [
        *(["-e", f".[{','.join(extras)}]" if extras else "."] if installable else []),
        *_groups(project),
        *(part for path in project.files if _REQUIREMENTS.match(path) for part in ("-r", path)),
    ]
    return f"uv venv && uv pip install {shlex.join([*wanted, *_runner(project)])}{_checkers(project)}"


def _pytest(project: Project) -> str:
    words = ["python", "-m", "pytest", "-q"]
    configured = says("DJANGO_SETTINGS_MODULE", *_PYTEST_SETTINGS)(project)
    django = _DJANGO.search(project.text("manage.py"))
    if django and not configured:
        words.append(f"--ds={django[1]}")
    # unittest finds these and pytest does not, and naming one file makes it look nowhere else.
    chooses_its_own = says(r"\bpython_files\b", *_PYTEST_SETTINGS)(project)
    if (django or project.has(r"test\.py|(.*/)?tests\.py")) and not chooses_its_own:
        words += ["-o", f"python_files=test_*.py *_test.py tests.py{' test.py' * ('test.py' in project.files)}"]
    return shlex.join(words)


def _paths(project: Project) -> tuple[str, ...]:
    """A `test` folder that holds no tests is code, as `django/test` is."""
    inner = (path for path in project.files if "/test/" in path and "tests/" not in path and "/test_" in path)
    holding = sorted({f"/{path.partition('/test/')[0]}/test/" for path in inner})
    return ("/test/", *holding, *_TESTS, "!requirements*.txt")


def _mypy(project: Project) -> str:
    chooses = says(r"^(files|packages|modules)\s*=", "pyproject.toml", "mypy.ini", ".mypy.ini", "setup.cfg")
    files = "" if chooses(project) else " src" if project.has("src/.*") else " ."
    return f"mypy --python-executable python3{files}"


_RUFF = either(has(r"\.?ruff\.toml"), says(r"^\[tool\.ruff", "pyproject.toml"))
_CHECKS = (
    DetectedCommand("ruff", _RUFF, "ruff check --no-fix"),
    DetectedCommand(
        "ruff format",
        says(r"^\[(tool\.ruff\.)?format]|ruff[- ]format", "pyproject.toml", "ruff.toml", _HOOKS, "Makefile"),
        "ruff format --check",
    ),
    DetectedCommand("black", says(r"^\[tool\.black|id: black\b", "pyproject.toml", _HOOKS), "black --check ."),
    DetectedCommand("flake8", says(r"^\[flake8]", ".flake8", "setup.cfg", "tox.ini"), "flake8 --extend-exclude=.venv"),
    DetectedCommand("mypy", says(r"^\[(tool\.)?mypy]", "pyproject.toml", "mypy.ini", ".mypy.ini", "setup.cfg"), _mypy),
)

PYTHON = Ecosystem(
    name="Python",
    when=lambda project: (
        project.has(r"pyproject\.toml|setup\.py|requirements\.txt|(.*/)?test_[^/]*\.py")
        or (project.has(r".*\.py") and "package.json" not in project.files)
    ),
    manifests=("pyproject.toml", "setup.py", "requirements.txt"),
    source=r"\.py$",
    tested=r"(.*/)?(test_[^/]*|[^/]*_test|tests?)\.py",
    paths=_paths,
    installers=[
        DetectedCommand("uv", has(r"uv\.lock"), _uv),
        DetectedCommand("Poetry", either(has(r"poetry\.lock"), says(r"^\[tool\.poetry", "pyproject.toml")), _poetry),
        DetectedCommand("pip", always, _pip),
    ],
    runners=[DetectedCommand("pytest", always, lambda project: f"{_pytest(project)} --junitxml={{report}}")],
    checks=_CHECKS,
    recorders=[
        DetectedCommand(
            "syrupy", has("(.*/)?__snapshots__/.*"), lambda project: f"{_pytest(project)} --snapshot-update"
        )
    ],
)
