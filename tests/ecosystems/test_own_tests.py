"""Each runner runs the tests of the files that it is given, and no others where it can tell."""

import json
import shutil
import subprocess
from importlib.resources import files

import pytest

from workers.ecosystems.languages import RUNNERS, javascript
from workers.ecosystems.languages.javascript.package_scripts import Scripts
from workers.ecosystems.reports import read_report
from workers.ecosystems.runners import Choice, runner_of

CRATE = {"Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\nedition = "2021"\n'}


def spelled(root, link, tree, chosen, report=None):
    for path, text in tree.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    runner, call = runner_of(link, RUNNERS, root)
    reporter = [runner.report(call, report, files(javascript))] if report else []
    return runner.spelled(call, *reporter, runner.choose(call, Choice(chosen)))


@pytest.mark.parametrize(
    ("link", "tree", "expected"),
    [
        ("go test ./...", {"p/a_test.go": "func TestA(t"}, "go test -run='^(TestA)$' /w/p"),
        ("go test ./...", {"p/a_test.go": "func (s *S) TestA("}, "go test /w/p"),
        ("go test ./...", {"p/a_test.go": "//go:build x\nfunc TestA(t"}, "go test -run='^(TestA)$' ./..."),
        ("cargo test", {"tests/a.rs": "", **CRATE}, "cargo test --test=a"),
        ("cargo test", {"tests/it/a.rs": "", "tests/it/main.rs": "mod a;", **CRATE}, "cargo test --test=it"),
        ("cargo test", {"src/a/tests.rs": "", "src/a.rs": "mod tests;", **CRATE}, "cargo test --tests -- tests::"),
        ("cargo test --lib", {"tests/a.rs": "", **CRATE}, "cargo test --lib"),
        ("mvn test", {"A.java": "public abstract class A {"}, "mvn test"),
        (
            "gradle -PgreenloopReports test",
            {"A.kt": "class B {"},
            "gradle -PgreenloopReports test --tests '*A*' --tests '*B*'",
        ),
        (
            "mocha test/",
            {"a.js": 'describe("a.b", () => {\n  it("c")\n});\nit(`d ${1}`)'},
            r"mocha test/ --grep='^(?:a\.b|d )'",
        ),
        ("mocha", {"a.js": 'it("a");\nfor (x of y) {\n  it(x);\n}'}, "mocha"),
        (
            "node --import tsx --test 'src/**/*.test.{js,ts}'",
            {"src/a.test.ts": ""},
            "node --import tsx --test /w/src/a.test.ts",
        ),
        ("node --test dist/", {"src/a.test.ts": ""}, "node --test dist/"),
        ("node --test", {"src/a.test.ts": ""}, "node --test"),
        ("node --test", {"[id].test.js": ""}, "node --test"),
        ("tap --cov test/*.js", {"test/a.js": ""}, "tap --no-bail --cov /w/test/a.js"),
        ("jest --coverage src --config a", {"src/a.js": ""}, r"jest '/w/src/a\.js' --coverage --config a"),
        ("dotenv -e .env jest -i", {"a.js": ""}, r"dotenv -e .env -- jest '/w/a\.js' -i"),
        ("dotenv -e .env -- jest", {"a.js": ""}, r"dotenv -e .env -- jest '/w/a\.js'"),
        ("node --vm $(yarn bin jest) -i", {"a.js": ""}, r"node --vm $(yarn bin jest) '/w/a\.js' -i"),
    ],
)
def test_a_runner_is_told_the_first_file(tmp_path_factory, link, tree, expected):
    root = tmp_path_factory.mktemp("w", numbered=True)
    found = spelled(root, link, tree, [*tree][:1])
    assert found.replace(str(root).replace("-", r"\-"), "/w").replace(str(root), "/w") == expected


@pytest.mark.parametrize(
    "script",
    [
        "cross-env NODE_ENV=test craco test",
        "yarn react-scripts test --env=jsdom",
        "NODE_OPTIONS=--experimental-vm-modules npx jest",
        "node --experimental-vm-modules node_modules/jest/bin/jest.js",
        "env-cmd -f .env.test tsdx test",
    ],
)
def test_jest_is_seen_behind_a_wrapper(script):
    calls = Scripts(json.dumps({"scripts": {"test": script}})).runner_calls("npm test")
    assert [runner.name for _, runner, _ in calls] == ["jest"]


def test_taps_subtests_are_read_whether_they_are_buffered_or_not(tmp_path):
    (tmp_path / "report").write_text(
        "# Subtest: a.js\n    # Subtest: x \\# 1\n        not ok 1 - equal\n          ---\n          ok 9\n"
        "          ...\n        1..1\n    not ok 1 - x \\# 1 # time=1ms\n    ok 2 - y # SKIP Windows\n"
        "    1..2\nnot ok 1 - a.js # time=2ms\n"
        "ok 2 - b.js # time=1ms {\n    ok 1 - z\n    1..1\n}\n"
        "# Subtest: c.js\n    1..0 # no tests found\nnot ok 3 - c.js # time=1ms\n"
    )
    report = read_report(tmp_path / "report", tmp_path)
    assert report.outcomes == {
        "a.js::x # 1": ("failed",),
        "a.js::y": ("skipped",),
        "b.js::z": ("passed",),
        "c.js": ("error",),
    }
    assert (report.skips, report.failures["a.js::x # 1"].message) == ({"a.js::y": "Windows"}, "equal")


def test_avas_ids_are_the_same_for_one_file_as_for_many_and_a_crash_is_its_files(tmp_path):
    (tmp_path / "report").write_text(
        "TAP version 13\nok 1 - a \u203a x\nok 2 - x\nnot ok 3 - y\n  ---\n    name: AssertionError\n  ...\n"
        "not ok 4 - z # TODO\n"
        "not ok 5 - Cannot find module\n  ---\n    name: Error\n  ...\n"
        "not ok 6 - b.js exited with a non-zero exit code: 1\n"
    )
    report = read_report(tmp_path / "report", tmp_path)
    assert report.outcomes == {
        "test::x": ("passed", "passed"),
        "test::y": ("failed",),
        "test::z": ("skipped",),
        "b.js": ("error",),
    }
    assert report.failures["b.js"].message == "Cannot find module"


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("link", "path", "text", "more"),
    [
        (
            "go test -json ./... > report",
            "p/X_test.go",
            'package p\nimport "testing"\nfunc Test_X(t *testing.T) {}\n',
            {"go.mod": "module m\n"},
        ),
        ("cargo test > report 2>&1", "tests/X.rs", "#[test]\nfn is_X() {}\n", {**CRATE, "src/lib.rs": ""}),
        ("node --test test/", "test/X.js", 'require("node:test")("is_X", () => {});', {}),
    ],
    ids=["go", "cargo", "node"],
)
def test_the_real_runner_runs_one_file_of_two(tmp_path, link, path, text, more):
    if not shutil.which(link.split()[0]):
        pytest.skip(f"{link.split()[0]} is not installed")
    tree = {path.replace("X", name): text.replace("X", name) for name in ("own", "other")}
    command = spelled(tmp_path, link, tree | more, [*tree][:1], None if "report" in link else "report")
    subprocess.run(command, shell=True, cwd=tmp_path, check=True)
    assert [id[-4:] for id in read_report(tmp_path / "report", tmp_path).outcomes] == ["_own"]


def test_a_folder_that_pytest_is_given_is_no_runner():
    assert runner_of("python -m pytest src/tap", RUNNERS) is None
