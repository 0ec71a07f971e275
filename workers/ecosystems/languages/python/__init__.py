"""Python, tested with pytest, which runs unittest's tests too."""

import ast
import re
import shlex
from importlib.resources import files

from workers.ecosystems import conventions
from workers.ecosystems.ecosystem import DetectedCommand, Ecosystem, Project, Toolchain, always, either, has, says
from workers.ecosystems.languages.python.django import django_of
from workers.ecosystems.languages.python.remedies import remedies
from workers.ecosystems.languages.python.requirements import PYTEST_SETTINGS, STARTS_TESTS
from workers.ecosystems.languages.python.runner_settings import READERS
from workers.ecosystems.languages.python.setups import setups

_TESTS = ("tests/", "test_*.py", "*_test.py", "tests.py", "/test.py", "conftest.py", "__snapshots__/")
_TEST_FILES = r"(.*/)?(test_[^/]*|[^/]*_test|tests?)\.py"
_OF_UNITTEST = {"tests_*.py": r"(.*/)?tests_[^/]*\.py", "*_tests.py": r".*_tests\.py"}
"""Other names of test files, which are taken only in a project that has some."""
_HOOKS = ".pre-commit-config.yaml"
_RUNNER_CALL = re.compile(
    r"(?m)(?:\bcd (?:\./)?(?P<folder>tests?)/?\s*(?:&&|;|\n)|^|[:=&;])[ \t@]*(?:(?!install\b)[\w./$(){}=-]+ +){0,8}?"
    r"""(?P<runner>pytest|unittest)(?![\w.=<>-])(?P<arguments>(?: +(?:[\w./=-]+|'[\w*.]+'|"[\w*.]+")(?!\S))*)"""
)


def _pytest(project: Project) -> str:
    jobs, django = conventions.testing_jobs(project, STARTS_TESTS), django_of(project)
    variables = [f"{name}={value}" for name, value in conventions.variables(jobs).items()]
    words = [*variables, "python", "-m", "pytest", "-q"]
    if django and not says("DJANGO_SETTINGS_MODULE", *PYTEST_SETTINGS)(project):
        words.append(f"--ds={django.settings}")
    # The folder that tests import from, where nothing installs it.
    folder = django.folder if django else "src" * bool(re.search(r"PYTHONPATH\b.*\bsrc\b", jobs))
    if folder and not says(r"^pythonpath\b", *PYTEST_SETTINGS)(project):
        words.insert(0, f"PYTHONPATH={folder}")
    # unittest finds these and pytest does not, and naming one file makes it look nowhere else.
    others = [path for path in ("test.py", "test/test.py", "tests/test.py") if path in project.files]
    others += _of_unittest(project)
    chooses_its_own = says(r"\bpython_files\b", *PYTEST_SETTINGS)(project)
    if (django or others or project.has(r"(.*/)?tests\.py")) and not chooses_its_own:
        words += ["-o", " ".join(["python_files=test_*.py *_test.py tests.py", *others])]
    if inside := _working_folder(project):
        return f"cd {inside} && {shlex.join([*words, '--rootdir=..'])}"
    return shlex.join(words)


def _runner_calls(script: str) -> list[re.Match[str]]:
    return list(_RUNNER_CALL.finditer(re.sub(r"(?m)^[ \t-]*name:.*", "", script)))


def _working_folder(project: Project) -> str:
    """The tests' own folder if the CI job starts them all there, as they may open their data by relative paths."""
    jobs = conventions.testing_jobs(project, STARTS_TESTS)
    calls = _runner_calls(jobs)
    if not calls or "PYTHONPATH" in jobs or django_of(project) or says(r"^testpaths\b", *PYTEST_SETTINGS)(project):
        return ""
    homes = {path.partition("/")[0] for path in project.files if re.fullmatch(_TEST_FILES, path)}
    return calls[0]["folder"] if len(homes) == 1 and {call["folder"] for call in calls} == homes else ""


def _load_tests(project: Project) -> str:
    """The project's own call of unittest, for when a file adds tests by `load_tests`, which pytest ignores.

    It does not depend on the test files, as a check that a task has changed does not hold for that task."""
    own = "\n".join(
        [conventions.testing_jobs(project, STARTS_TESTS), project.text("Makefile"), project.text("tox.ini")]
    )
    if not (call := next((each for each in _runner_calls(own) if each["runner"] == "unittest"), None)):
        return ""
    inside = f"cd {call['folder']} && " if call["folder"] else ""
    is_unused = "! grep -rqs '^def load_tests(' --include='*.py' --exclude-dir=.venv ."
    return f"{is_unused} || ({inside}python -m unittest{call['arguments']})"


def _of_unittest(project: Project) -> list[str]:
    def holds_cases(pattern: str) -> bool:
        return any("TestCase)" in project.text(path) for path in filter(re.compile(pattern).fullmatch, project.files))

    return [name for name, pattern in _OF_UNITTEST.items() if holds_cases(pattern)]


def _paths(project: Project) -> tuple[str, ...]:
    """A `test` folder that holds no tests is code, as `django/test` is."""
    inner = (path for path in project.files if "/test/" in path and "tests/" not in path and "/test_" in path)
    holding = sorted({f"/{path.partition('/test/')[0]}/test/" for path in inner})
    return ("/test/", *holding, *_TESTS, *_of_unittest(project), "!requirements*.txt")


def _mypy(project: Project) -> str:
    settings = "\n".join(map(project.text, ("pyproject.toml", "mypy.ini", ".mypy.ini", "setup.cfg")))
    chooses = re.search(r"(?ms)^\[(tool\.)?mypy]((?!^\[).)*^(files|packages|modules)\s*=", settings)
    return "mypy --python-executable python3" + ("" if chooses else " src" if project.has("src/.*") else " .")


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
        project.has(r"pyproject\.toml|setup\.py|requirements\.txt|Pipfile|(.*/)?test_[^/]*\.py")
        or (project.has(r".*\.py") and "package.json" not in project.files)
    ),
    project_files=("pyproject.toml", "setup.py", "requirements.txt", "Pipfile"),
    source=r"\.py$",
    test_files=_TEST_FILES,
    paths=_paths,
    setups=setups(_CHECKS),
    commands=[DetectedCommand("pytest", always, lambda project: f"{_pytest(project)} --junitxml={{report}}")],
    checks=[*_CHECKS, DetectedCommand("load_tests", lambda project: bool(_load_tests(project)), _load_tests)],
    recorders=[
        DetectedCommand(
            "syrupy", has("(.*/)?__snapshots__/.*"), lambda project: f"{_pytest(project)} --snapshot-update"
        )
    ],
    rank=40,
    manifests=(
        r"pyproject\.toml|setup\.(py|cfg)|[^/]*(requirements|constraints)[^/]*\.(txt|in)|requirements/[^/]+|Pipfile"
        r"|\.python-version|runtime\.txt"
    ),
    declares_tests="def test",
    remedies=remedies,
    starts_tests=STARTS_TESTS,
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
        before_setup=files(__package__).joinpath("use_python.sh").read_text(),
        programs=["{work}/.venv/bin", "{tools}/uv/bin"],
        environments=[".venv", "venv", ".tox"],
        bookkeeping=[".env", ".pdm-python"],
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
