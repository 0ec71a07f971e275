"""The cause and the cure of a command that fails before any change."""

import re
from pathlib import Path

import pytest

from orchestrator.core import settings
from orchestrator.core.suites import Suite
from workers.proof.diagnostics import cause_in, cure_for, how_to_report, quoted

PROGRESS = "".join(f"Downloading package-{number}\n" for number in range(300))


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        ("error: No interpreter found for Python 3.14 in managed installations", "version of Python"),
        ("E   ModuleNotFoundError: No module named 'yaml'", "Add what provides yaml"),
        ("Error [ERR_UNKNOWN_BUILTIN_MODULE]: No such built-in module: node:sqlite", "version of Node.js"),
        ("npm error code ERESOLVE", "[suites.web] setup"),
        ("Error: Cannot find module './dist/index.js'", "npm run build"),
        ("bash: line 1: bundle: command not found", "Install bundle"),
        ("a.c:1:10: fatal error: libpq-fe.h: No such file or directory", "development package"),
        ("Error: browserType.launch: Executable doesn't exist at /a/ms-playwright/b", "playwright install"),
        ("E   docker.errors.DockerException: Error while fetching server API version", "cannot reach Docker"),
        ("Can't locate Try/Tiny.pm in @INC", "Install Try/Tiny.pm"),
    ],
)
def test_a_cause_in_the_middle_of_long_output_is_shown_and_has_its_cure(line, cure):
    output = f"{PROGRESS}{line}\n{PROGRESS}"
    assert " ".join(line.split()) in quoted(output)
    assert cure in cure_for(output, Suite("web", "web", settings.TestSettings()))


@pytest.mark.parametrize(
    ("heading", "cause"),
    [
        ("  ● Test suite failed to run\n\n    Jest encountered an unexpected token", "SyntaxError: Cannot use import"),
        ("⎯⎯⎯ Unhandled Error ⎯⎯⎯", "Error: no browser"),
        ("warning: These settings have moved:\n  - 'ignore' -> 'lint.ignore'", "F401 [*] `os` imported but unused"),
        ("name: AssertionError\n  details:", "message: Rejected promise returned by test"),
        ("src/cart.ts", "3:7 error 'a' is never used"),
    ],
)
def test_a_heading_is_not_taken_for_the_cause(heading, cause):
    assert cause_in(f"{heading}\n  {cause}\n") == cause


def test_npms_banner_is_left_out_and_gradles_cause_is_not():
    assert quoted("> shop@1.0.0 test\n> invalid source release: 25") == "It said: > invalid source release: 25."


def test_the_example_of_a_report_is_for_the_projects_own_runner():
    assert "phpunit --log-junit" in how_to_report("vendor/bin/phpunit # {report}")
    assert "as in" not in how_to_report("./check {report}")


@pytest.mark.heavy
def test_doctor_shows_the_cause_and_names_the_file_with_the_whole_output(project):
    project.configure(setup="seq 1000 3000; echo 'error: the real' cause; seq 3001 5000; exit 2")
    said = project.greenloop("doctor").out
    assert "error: the real cause" in said
    assert "\n2999\n3000\nerror: the real cause\n3001\n" in Path(re.search(r"in (/\S+\.log)", said)[1]).read_text()
    project.configure(optional_checks=["echo 'a.py:1:1: F401' unused; false"])
    said = project.greenloop("doctor").out
    assert re.search(r"is left out, as it fails before any change.\s+a.py:1:1: F401 unused", said)
