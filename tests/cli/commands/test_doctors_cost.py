"""`doctor` runs each of the project's commands once, and tells what a run would find."""

import pytest

from orchestrator.views.fleet import ORCHESTRATOR, absent_roles
from tests.harness import honest, until
from workers.testing import hang

LITTERS = "def test_litters():\n    open('litter', 'w').close()\n"


@pytest.fixture(autouse=True)
def _workers_are_up(client):
    until(lambda: not absent_roles(client.store, ("tester", "git", "planner", ORCHESTRATOR)), timeout=120)


def test_a_check_runs_once_though_the_tests_leave_files_and_the_next_run_has_the_baseline(project, model, tmp_path):
    log = tmp_path / "log"
    command = f"echo tests >> {log}; python -m pytest -q --junitxml={{report}}"
    project.configure('[sandbox]\nbackend = "none"', command=command, optional_checks=[f"echo check >> {log}"])
    project.commit({"tests/test_litters.py": LITTERS})
    assert project.greenloop("doctor").status == 0
    assert log.read_text().split() == ["tests", "check"]
    model.script(**honest(planner=hang()))
    project.start("run")
    model.wait_for("planner", timeout=90)
    assert log.read_text().split() == ["tests", "check", "check"]


def test_a_check_that_fails_only_after_the_tests_is_refused_as_a_run_would_refuse_it(project):
    project.configure(optional_checks=["test ! -e litter", "false"])
    project.commit({"tests/test_litters.py": LITTERS})
    result = project.greenloop("doctor")
    assert result.status == 2
    assert "The check `test ! -e litter` fails before any change" in result.out
