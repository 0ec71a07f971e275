"""Python, tested with pytest, which runs unittest's tests too."""

import ast
import configparser
import re
import shlex
import tomllib
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from orchestrator.core.errors import InputError
from workers.ecosystems.ecosystem import (
    DetectedCommand,
    Ecosystem,
    Project,
    Toolchain,
    always,
    either,
    fitting,
    has,
    says,
)
from workers.ecosystems.languages.python.runner_settings import READERS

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


def _code_of(source: bytes) -> str | bytes:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return source
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
    return ast.dump(tree) if tree.body else b""


_PYTEST_CANARY = "def test_{name}():\n    assert len('{name}') == 0\n"
_UNITTEST_CANARY = (
    "class Test{name}(__import__('unittest').TestCase):\n"
    "    def test_{name}(self):\n"
    "        self.assertEqual(len('{name}'), 0)\n"
)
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

ECOSYSTEM = Ecosystem(
    name="Python",
    when=lambda project: (
        project.has(r"pyproject\.toml|setup\.py|requirements\.txt|(.*/)?test_[^/]*\.py")
        or (project.has(r".*\.py") and "package.json" not in project.files)
    ),
    project_files=("pyproject.toml", "setup.py", "requirements.txt"),
    source=r"\.py$",
    test_files=r"(.*/)?(test_[^/]*|[^/]*_test|tests?)\.py",
    paths=_paths,
    setups=[
        DetectedCommand("uv", has(r"uv\.lock"), _uv),
        DetectedCommand("Poetry", either(has(r"poetry\.lock"), says(r"^\[tool\.poetry", "pyproject.toml")), _poetry),
        DetectedCommand("pip", always, _pip),
    ],
    commands=[DetectedCommand("pytest", always, lambda project: f"{_pytest(project)} --junitxml={{report}}")],
    checks=_CHECKS,
    recorders=[
        DetectedCommand(
            "syrupy", has("(.*/)?__snapshots__/.*"), lambda project: f"{_pytest(project)} --snapshot-update"
        )
    ],
    rank=40,
    manifests=(
        r"pyproject\.toml|setup\.(py|cfg)|[^/]*(requirements|constraints)[^/]*\.(txt|in)|requirements/[^/]+|Pipfile"
        r"|\.python-version"
    ),
    declares_tests="def test",
    starts_tests=r"\b(pytest|unittest|tox|nox)\b|manage\.py test",
    toolchain=Toolchain(
        variables={
            "UV_PYTHON_INSTALL_DIR": "{tools}/python",
            "UV_TOOL_DIR": "{tools}/uv/tools",
            "UV_TOOL_BIN_DIR": "{tools}/uv/bin",
            "PRE_COMMIT_HOME": "{tools}/pre-commit",
        },
        # Copies, as a hard link would let one workspace write into the environment of another.
        setup_variables={"UV_COMPILE_BYTECODE": "1", "UV_LINK_MODE": "copy"},
        offline_variables={"UV_OFFLINE": "1", "UV_NO_SYNC": "1", "PYTHONDONTWRITEBYTECODE": "1"},
        programs=["{work}/.venv/bin", "{tools}/uv/bin"],
        environments=[".venv", "venv", ".tox"],
        downloads=["pre-commit", "python", "uv"],
        build_output=[
            *("**/build/lib/**/*.py", "**/build/lib.*/", "**/build/bdist.*/", "**/build/temp.*/"),
            *("**/dist/*.whl", "**/dist/*.tar.gz", "htmlcov/"),
        ],
    ),
    canary=lambda path, text: _PYTEST_CANARY + (f"\n\n{_UNITTEST_CANARY}" if "TestCase" in text else ""),
    protected=[
        *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "tox.toml", "noxfile.py"),
        *("ruff.toml", ".ruff.toml", "mypy.ini", ".mypy.ini", "pyrightconfig.json", ".flake8", ".pylintrc"),
        ".coveragerc",
    ],
    protected_keys=READERS,
    shadows=(
        r"^((src|tests?)/)?(pytest|_pytest|pluggy|iniconfig|py|unittest|xml|xdist)((/__init__)?\.(pyc?|(.*\.)?so))?$"
        r"|(^|/)(site|user)customize\b|^(src/)?[^/]*\.pth$|\.(dist|egg)-info/|^\.venv(/|$)"
    ),
    code_is_missing=r"ImportError|ModuleNotFoundError|NotImplementedError|AttributeError: (module|type object|<module)",
    code_of=_code_of,
)
