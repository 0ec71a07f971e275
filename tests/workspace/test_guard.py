"""Who may change which file."""

import pytest

from workers.ecosystems.manifests import is_manifest, protected_change
from workers.workspace.guard import Guard, scripts_of

GUARD = Guard(["tests/**", "*.test.js"], ["ci/**"], ["todo[1].md"])
PROTECTED, SHADOW = "it is protected", "it would shadow the test runner"
HOOK = "def pytest_runtest_call(item):\n    pass\n"
FIXTURE = "import pytest\n\n@pytest.fixture\ndef n():\n    return 1\n"


@pytest.mark.parametrize(
    ("writes", "paths", "reason"),
    [
        ("code", "shop/a.py shop/xml.py src/py.typed pytest.md xml/a.xsd todo1.md pyproject.toml", None),
        ("tests", "tests/a.py a.test.js tests/xml/a.xml tests/conftest.py", None),
        ("code", "tests/a.py src/a.test.js shop/conftest.py", "it is a test path"),
        ("tests", "shop/a.py", "it is outside the test paths"),
        ("nothing", "shop/a.py", "this step changes no files"),
        ("code", "todo[1].md ci/run greenloop.toml a/AGENTS.md ruff.toml jest.config.js a/.GIT/config", PROTECTED),
        ("tests", "tests/pytest.ini", PROTECTED),
        ("code", "pytest.py pytest _pytest/__init__.py src/pluggy.abi3.so sitecustomize.py a.pth", SHADOW),
        ("code", "a.dist-info/entry_points.txt node_modules/jest/a.js", SHADOW),
        ("tests", "tests/unittest.py", SHADOW),
    ],
)
def test_who_may_add_which_file(writes, paths, reason):
    assert {path: GUARD.refusal(writes, path, None, b"") for path in paths.split()} == dict.fromkeys(
        paths.split(), reason
    )


@pytest.mark.parametrize(
    ("command", "scripts"),
    [
        ("A=1 ./bin/test {report} && bash -e lint.sh", {"bin/test", "lint.sh"}),
        ("uv run python check.py shop/a.py", {"check.py"}),
        ("make test", {"Makefile"}),
        ("python -m mypy shop/a.py", set()),
    ],
)
def test_a_commands_scripts_are_known_from_what_it_only_reads(command, scripts):
    assert scripts_of([command]) & {"bin/test", "lint.sh", "check.py", "Makefile", "shop/a.py"} == scripts


@pytest.mark.parametrize(
    ("path", "old", "new", "key"),
    [
        ("pyproject.toml", "[tool.pytest]\na = 1", "[project]\ndependencies = ['b']\n[tool]\npytest.a = 1", None),
        ("pyproject.toml", "[tool.pytest]\na = 1", None, "tool.pytest"),
        ("a/pyproject.toml", None, "[project.entry-points.pytest11]\na = 'b'", "project.entry-points.pytest11"),
        ("package.json", "{}", '{"dependencies": {"a": "1"}, "scripts": {"start": "a"}}', None),
        ("package.json", "{}", '{"scripts": {"test": "true"}}', "scripts.test"),
        ("setup.cfg", "", "[options]\ninstall_requires = a", None),
        ("setup.cfg", "", "[tool:pytest]\naddopts = -k a", "[tool:pytest]"),
        ("setup.py", "setup()", "setup(entry_points={'pytest11': ['a = b']})", "pytest11"),
        ("conftest.py", HOOK, f"from _pytest.fixtures import SubRequest\n{HOOK}\n{FIXTURE}", None),
        ("conftest.py", FIXTURE, FIXTURE + HOOK, "pytest_runtest_call"),
        ("conftest.py", HOOK, HOOK.replace("pass", "return 1"), "pytest_runtest_call"),
        ("conftest.py", "", "collect_ignore = ['a.py']", "collect_ignore"),
        ("conftest.py", "", "globals()['pytest_runtest_call'] = print", "pytest_runtest_call"),
        ("conftest.py", "", f"syntax of a later Python\n{HOOK}", "pytest_runtest_call"),
    ],
)
def test_a_manifest_is_protected_by_key(path, old, new, key):
    assert protected_change(path, old and old.encode(), new and new.encode()) == key


def test_manifests_and_lock_files_are_known():
    manifests = ["uv.lock", "a/package.json", "dev.requirements.txt", "requirements/base.txt", "go.mod"]
    assert list(filter(is_manifest, [*manifests, "shop/lock.py", "my_setup.py"])) == manifests
