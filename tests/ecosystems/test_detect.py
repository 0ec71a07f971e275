"""What is detected of a project, and how each runner's own report is read."""

import json

import pytest

from orchestrator.core import settings
from orchestrator.core.errors import InputError
from workers.ecosystems.detect import Project, detect
from workers.ecosystems.reports import read_report
from workers.workspace.guard import Guard


def detected(files, **given):
    return detect(settings.TestSettings(**given), Project(files, files.__getitem__))


def package(test, **more):
    return {"package.json": json.dumps({"scripts": {"test": test, **more}})}


@pytest.mark.parametrize(
    ("files", "command", "checks"),
    [
        (package("tsc && mocha test/"), "npm test", ()),
        (package("run-s lint unit:*", **{"unit:all": "c8 node --test"}) | {"yarn.lock": ""}, "yarn test", ()),
        (package("", **{"test:unit": "vitest"}) | {"pnpm-lock.yaml": ""}, "pnpm run test:unit", ()),
        (package("make test", unit="jest"), "npm run unit", ("npm test",)),
    ],
)
def test_the_projects_own_script_is_called_through_its_own_package_manager(files, command, checks):
    assert (detected(files).command, detected(files).checks) == (command, checks)


def test_the_projects_own_choice_of_test_files_is_not_overridden():
    files = {"pytest.ini": "[pytest]\npython_files = check_*.py\n", "app/tests.py": ""}
    assert "python_files" not in detected(files).command


def test_an_unknown_runner_is_refused_until_its_command_is_given():
    with pytest.raises(InputError, match=r"set \[tests] command"):
        detected(package("karma start"))
    assert detected(package("karma start"), command="x {report}").setup.startswith("npm install")
    assert detected({"Makefile": ""}, command="x {report}", paths=["t/"], setup=None).setup == ""


def test_of_two_manifests_the_one_with_tests_wins():
    both = package("jest") | {"pyproject.toml": ""}
    assert detected(both | {"src/a.test.ts": ""}).command == "npm test"
    assert "pytest" in detected(both | {"tests/test_a.py": ""}).command
    assert "pytest" in detected({"Cargo.toml": "", "pyproject.toml": "", "tests/test_a.py": ""}).command


def test_checks_are_the_projects_own_in_its_locked_versions_unless_the_user_names_some():
    files = {"pyproject.toml": "[tool.ruff.format]\n[tool.mypy]\n", "uv.lock": 'name = "ruff"\nversion = "0.5.0"\n'}
    assert detected(files).optional_checks == (
        "ruff check --no-fix",
        "ruff format --check",
        "mypy --python-executable python3 .",
    )
    assert detected(files).setup.count("uv tool install -q ruff==0.5.0 ") == 1
    assert not detected(files, checks=["make lint"]).optional_checks
    scripted = package("jest", lint="eslint") | {"tsconfig.json": ""}
    assert detected(scripted).optional_checks == ("npm run -s lint", "tsc --noEmit")


@pytest.mark.parametrize("files", [{"package.json": "{"}, {"package.json": "[]"}, {"pyproject.toml": "["}])
def test_a_broken_manifest_is_named(files):
    with pytest.raises(InputError, match=next(iter(files))):
        detected(files)


@pytest.mark.parametrize(
    ("path", "old", "dependency", "runner"),
    [
        ("Cargo.toml", "", '[dependencies]\na = "1"', '[[test]]\nname = "a"\nharness = false'),
        ("pom.xml", "<project/>", "<dependency/>", "<plugin><artifactId>maven-surefire-plugin</artifactId></plugin>"),
        (
            "package.json",
            '{"scripts": {"test": "npm run all", "all": "jest --coverage", "build": "a"}}',
            '{"scripts": {"test": "npm run all", "all": "jest --coverage", "build": "b"}}',
            '{"scripts": {"test": "npm run all", "all": "jest", "build": "a"}}',
        ),
        ("package.json", "{}", '{"dependencies": {"a": "1"}}', '{"scripts": {"typecheck": "true"}}'),
    ],
)
def test_the_coder_may_add_a_dependency_and_not_steer_the_runner(path, old, dependency, runner):
    guard = Guard(["tests/"], (), ())
    assert guard.refusal("code", path, old.encode(), dependency.encode()) is None
    assert "protected" in guard.refusal("code", path, old.encode(), runner.encode())


def outcomes(tmp_path, text):
    (tmp_path / "report").write_text(text)
    return read_report(tmp_path / "report", tmp_path).outcomes


def test_a_script_that_node_could_not_load_is_an_error_of_the_whole_file(tmp_path):
    case = '<testcase classname="test" name="test/a.test.js"><failure message="test failed"/></testcase>'
    assert outcomes(tmp_path, f"<testsuites>{case}</testsuites>") == {"test/a.test.js": ("error",)}


def test_a_go_test_that_never_ends_or_fails_once_has_not_passed(tmp_path):
    events = [("run", "A"), ("fail", "A"), ("pass", "A"), ("run", "B"), ("skip", "B"), ("run", "C")]
    lines = [json.dumps({"Action": action, "Package": "p", "Test": test}) for action, test in events]
    assert outcomes(tmp_path, "\n".join([*lines, "FAIL\tq [build failed]"])) == {
        "p::A": ("failed",),
        "p::B": ("skipped",),
        "p::C": ("failed",),
        "q": ("error",),
    }


def test_a_rust_program_that_reports_fewer_tests_than_it_announced_is_an_error(tmp_path):
    text = (
        "     Running tests/a.rs (target/a-1)\n\nrunning 3 tests\ntest one ... ok\ntest two ... ignored, slow\n"
        "   Doc-tests shop\n\nrunning 1 test\ntest src/lib.rs - add (line 7) ... ok\n"
    )
    assert outcomes(tmp_path, text) == {
        "tests/a.rs::one": ("passed",),
        "tests/a.rs::two": ("skipped",),
        "tests/a.rs": ("error",),
        "Doc-tests::src/lib.rs - add": ("passed",),
    }


@pytest.mark.parametrize("name", ["ANTHROPIC_API_KEY", "GREENLOOP_REDIS_URL", "~/../a", "/etc/a", ""])
def test_greenloops_own_credentials_and_stray_paths_cannot_be_named(name):
    with pytest.raises(InputError, match="credentials"):
        settings.read_settings(f'[sandbox]\ncredentials = ["{name}"]')
