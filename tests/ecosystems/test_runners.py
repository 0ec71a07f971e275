"""Finding a runner in a shell line or a package's script, and the options that it is given."""

import json
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workers.ecosystems.languages import RUNNERS
from workers.ecosystems.languages.javascript.package_scripts import Scripts
from workers.ecosystems.languages.python.pytest_options import chosen
from workers.ecosystems.runners import Choice, links, runner_of


def spelled(link, **choice):
    runner, call = runner_of(link, RUNNERS, Path("/w"))
    return runner.spelled(call, runner.choose(call, Choice(**choice)))


@pytest.mark.parametrize(
    ("link", "choice", "expected"),
    [
        ("TZ=UTC vitest run --dir a", {"files": ["[a].test.ts"]}, "TZ=UTC vitest run '/w/[a].test.ts' --dir a"),
        ("npx jest --bail 2 --json", {"files": ["[a].test.ts"]}, r"npx jest '/w/\[a\]\.test\.ts' --json"),
        ("jest > log", {"without": ["a.js::x > y."]}, r"jest --testNamePattern='^(?!\s*(?:x(?: > | )y\.)$)' > log"),
        ("jest -t fast", {"without": ["a.js::x"]}, "jest -t fast"),
        ("nyc mocha -b test/", {"tests": ["Sum::adds"]}, "nyc mocha test/ --grep=adds"),
        ("go test -json ./... 2>&1", {"tests": ["p::TestA/b"]}, "go test -run=TestA -json ./... 2>&1"),
        ("cargo test 2>&1", {"without": ["a.rs::x", "a.rs::y"]}, "cargo test -- --exact --skip x --skip y 2>&1"),
    ],
)
def test_a_runner_is_told_its_tests(link, choice, expected):
    assert spelled(link, **choice) == expected


@given(
    st.lists(st.sampled_from(["--coverage", "--coverageReporters", "text", "-R", "spec", "'a && b'", "test/", "-w2"]))
)
@pytest.mark.parametrize("program", ["jest", "cross-env A=1 vitest run", "c8 mocha", "node --test"])
def test_every_argument_of_the_project_is_kept_in_its_order(program, words):
    link = " ".join([program, *words])
    runner, call = runner_of(link, RUNNERS)
    new = shlex.split(runner.spelled(call, runner.report(call, "out", Path("/p"))))
    assert [
        word
        for word in new
        if not word.startswith(("--reporter", "--test-reporter", "--outputFile", "--json", "output="))
    ] == (shlex.split(link))


@pytest.mark.parametrize(
    ("link", "option"),
    [("vitest", "--run"), ("vitest --run", "--run"), ("craco test", "--watchAll=false"), ("ng test", "--no-watch")],
)
def test_a_runner_that_would_watch_runs_once(link, option):
    runner, call = runner_of(link, RUNNERS)
    assert runner.spelled(call, runner.report(call, "out", Path("/p"))).split().count(option) == 1


@given(st.text("ab &|;'\"\\>\n$()", max_size=20))
def test_a_line_is_its_links(line):
    assert "".join(link + operator for link, operator in links(line)) == line


@pytest.mark.parametrize("link", ["eslint --env jest", "rm -rf jest", "node build.js", "echo 'jest'", "jest-codemods"])
def test_a_runners_name_is_not_a_call(link):
    assert list(Scripts(json.dumps({"scripts": {"test": link}})).runner_calls("npm test")) == []


@pytest.mark.parametrize(
    ("tests_only", "expected"),
    [
        (False, ["xo && npm run a && mocha +", "tsc && jest +"]),
        (True, [" true && npm run a ; mocha +", "tsc && jest +"]),
    ],
)
def test_only_the_runners_that_a_script_reaches_are_changed(tests_only, expected):
    scripts = {"test": "xo && npm run a && mocha", "a": "tsc && jest", "other": "jest"}
    package = json.dumps({"description": "tsc && jest", "scripts": scripts}, indent="\t")
    new = Scripts(package).rewritten(
        "npm test", lambda link: f"{link} +" if runner_of(link, RUNNERS) else link, tests_only
    )
    scripts |= dict(zip(["test", "a"], expected, strict=True))
    assert new == json.dumps({"description": "tsc && jest", "scripts": scripts}, indent="\t")


def test_pytest_deselects_other_files_only_if_the_command_names_a_path(tmp_path):
    (tmp_path / "tests").mkdir()
    file, choice = str(tmp_path / "tests/test_a.py"), Choice(["tests/test_a.py"])
    assert chosen("cd tests && pytest -q -m unit", choice, tmp_path) == [file]
    assert chosen("pytest -q tests/", choice, tmp_path) == [file, "-k", "test_a.py"]
