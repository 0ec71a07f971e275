"""A task that asks for a runner's or a checker's configuration to change."""

import subprocess
import sys

import pytest

from tests.harness import honest, writes
from workers.testing import finish

TASK = "- [ ] Make pytest treat unknown markers as errors\n"
SETTINGS = '[tool.pytest.ini_options]\naddopts = "-ra"\n\n[tool.coverage.report]\nfail_under = 90\n'
STRICT = SETTINGS.replace("-ra", "-ra --strict-markers")


def configuring(files, **agents):
    return honest(planner=finish("Configure it.", kind="config", configures=[*files]), coder=writes(files)) | agents


@pytest.fixture
def project(project):
    project.commit({"pyproject.toml": SETTINGS})
    return project


@pytest.mark.heavy
@pytest.mark.canary
def test_an_autonomous_run_lands_it_with_the_reviewers_consent(project, model, tmp_path):
    closed = finish(kind="config", configures=["pyproject.toml", ".husky/pre-commit", "greenloop.toml"])
    scripts = configuring({"pyproject.toml": STRICT})
    model.script(**scripts | {"planner": [closed, scripts["planner"]]})
    assert project.run(TASK, "--autonomy", "autonomous").statuses == ["done"]
    assert "cannot open .husky/pre-commit, greenloop.toml" in model.requests_of("planner")[-1].text
    assert "a runner or checker is changed in pyproject.toml" in model.requests_of("reviewer")[-1].text
    project.git("clone", "-q", "-b", "greenloop/tasks", ".", str(tmp_path / "clone"))
    (tmp_path / "clone/tests/test_odd.py").write_text("import pytest\n\npytestmark = pytest.mark.odd\n")
    ran = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path / "clone", env=project.env, capture_output=True)
    assert b"'odd' not found in `markers`" in ran.stdout


@pytest.mark.heavy
def test_otherwise_one_question_covers_all_files_before_the_coder_starts(project, model):
    model.script(**configuring({"pyproject.toml": STRICT, "mypy.ini": "[mypy]\n"}))
    task = project.run(TASK).only_task
    (proposal,) = project.greenloop("proposals", "--json").json["proposals"]
    assert "pyproject.toml, mypy.ini" in proposal["reasoning"] and model.steps_of("coder") == 0
    project.greenloop("approve", task["session"])
    assert project.run().status == 0
    assert project.on_branch("pyproject.toml") == STRICT and model.steps_of("planner") == 1


def test_a_lower_floor_waits_for_a_person_though_every_model_agrees(project, model):
    lower = SETTINGS.replace("90", "50")
    model.script(**configuring({"pyproject.toml": lower}))
    task = project.run(TASK, "--autonomy", "autonomous").only_task
    assert task["status"] == "waiting" and not project.landed()
    assert "fail_under: 90 becomes 50" in project.greenloop("proposals").out
    project.greenloop("approve", task["session"])
    assert project.run(None, "--autonomy", "autonomous").status == 0
    assert project.on_branch("pyproject.toml") == lower


@pytest.mark.heavy
def test_configuration_that_drops_a_test_of_the_base_does_not_land(project, model):
    project.configure("[limits]\nretries = 0\nescalations = 0")
    project.commit({"tests/test_more.py": "def test_more():\n    assert True\n"})
    model.script(**configuring({"pyproject.toml": SETTINGS.replace("-ra", "-ra --ignore=tests/test_more.py")}))
    task = project.run(TASK, "--autonomy", "autonomous").only_task
    assert task["status"] == "stuck" and "Missing: tests.test_more::test_more" in model.requests_of("reviewer")[-1].text
