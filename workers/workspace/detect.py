"""Works out how a project is set up and tested, where greenloop.toml does not say."""

import configparser
import re
import shlex
import tomllib
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from orchestrator.core.errors import InputError
from orchestrator.core.settings import FILE, TestSettings

_TEST_GROUP = re.compile(r"(?i)^(tests?|testing|test[-_].*)$")
_DEV_GROUP = re.compile(r"(?i)^(dev|develop|development)$")
_REQUIREMENTS = re.compile(
    r"^(requirements([-_.](dev|tests?|testing))?|(dev|tests?)[-_.]requirements|tests?/requirements"
    r"|requirements/(base|dev|tests?|testing))\.txt$"
)
PYTHON_TESTS = (
    *("tests/", "test/", "test_*.py", "*_test.py", "tests.py", "/test.py", "conftest.py", "__snapshots__/"),
    "!requirements*.txt",
)


@dataclass(frozen=True)
class Project:
    files: Collection[str]
    read: Callable[[str], str]


def detect(given: TestSettings, project: Project) -> TestSettings:
    if given.command and given.paths and given.setup is not None:
        return given
    if not any(path.endswith(".py") or path == "pyproject.toml" for path in project.files):
        if given.command is None or given.paths is None:
            raise InputError(
                f"greenloop cannot tell how this project is tested. In {FILE}, set [tests] command, which must write "
                "JUnit XML to {report}, and paths."
            )
        return given.but(setup="")
    found = _python(project)
    return given.but(**{name: value for name, value in found.items() if getattr(given, name) is None})


def _python(project: Project) -> dict[str, Any]:
    try:
        pyproject = tomllib.loads(project.read("pyproject.toml").removeprefix("\ufeff"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"pyproject.toml is not valid TOML: {error}") from None
    extras = _for_tests([*pyproject.get("project", {}).get("optional-dependencies", {}), *_setuptools_extras(project)])
    groups = _for_tests(pyproject.get("dependency-groups", {}))
    if "uv.lock" in project.files:
        chosen = [*(f"--extra={name}" for name in extras), *(f"--group={name}" for name in groups)]
        sync = ["uv", "sync", *(["--no-default-groups"] if chosen else []), *chosen]
        setup = f"{shlex.join(sync)} && uv pip install pytest"
    else:
        installable = "setup.py" in project.files or "project" in pyproject or "build-system" in pyproject
        wanted = [
            *(["-e", f".[{','.join(extras)}]" if extras else "."] if installable else []),
            *(f"--group={name}" for name in groups),
            *(part for path in project.files if _REQUIREMENTS.match(path) for part in ("-r", path)),
            *_poetry_test_packages(pyproject),
        ]
        setup = f"uv venv && uv pip install {shlex.join([*wanted, 'pytest'])}"
    # pytest does not find these by itself, and naming one file makes it look nowhere else.
    lone = [path for path in project.files if path in ("test.py", "tests.py")]
    command = shlex.join(
        [
            "python",
            "-m",
            "pytest",
            "-q",
            *(["-o", f"python_files=test_*.py *_test.py {' '.join(lone)}"] if lone else []),
        ]
    )
    snapshots = any("__snapshots__/" in path for path in project.files)
    return {
        "setup": setup,
        "command": f"{command} --junitxml={{report}}",
        "paths": _test_paths(project),
        "record": f"{command} --snapshot-update" if snapshots else None,
    }


def _test_paths(project: Project) -> tuple[str, ...]:
    """A `test` folder that holds no tests is code, as `django/test` is."""
    inner = {
        f"{path.partition('/test/')[0]}/test/" for path in project.files if "/test/" in path and "tests/" not in path
    }
    holding = {folder for folder in inner for path in project.files if path.startswith(folder) and "/test_" in path}
    return (
        "/test/",
        *(f"/{folder}" for folder in sorted(holding)),
        *(each for each in PYTHON_TESTS if each != "test/"),
    )


def _for_tests(names: Collection[str]) -> list[str]:
    return sorted(
        {name for name in names if _TEST_GROUP.match(name)} or {name for name in names if _DEV_GROUP.match(name)}
    )


def _setuptools_extras(project: Project) -> list[str]:
    names = re.findall(
        r"""["'](\w+)["']\s*:""", project.read("setup.py").partition("extras_require")[2].partition("}")[0]
    )
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    with suppress(configparser.Error):
        parser.read_string(project.read("setup.cfg"))
        names += parser.options("options.extras_require")
    return names


def _poetry_test_packages(pyproject: dict[str, Any]) -> list[str]:
    poetry = pyproject.get("tool", {}).get("poetry", {})
    groups = poetry.get("group", {})
    tables = [
        poetry.get("dev-dependencies", {}),
        *(groups[name].get("dependencies", {}) for name in _for_tests(groups)),
    ]
    return [name for table in tables for name in table if name != "python"]
