"""Which model each agent gets, and the budget that a command gives."""

import pytest

from tests.harness import honest
from workers.testing import fail, passed

OPUS, SONNET, HAIKU = "claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5"


def models(model):
    return [(request.agent, request.body["model"]) for request in model.requests]


def configure(project, top, more=""):
    project.configure(more)
    project.write({"greenloop.toml": f"{top}\n{(project.root / 'greenloop.toml').read_text()}"})


@pytest.mark.heavy
def test_a_task_that_has_escalated_gets_the_retry_model(project, model):
    top = f'autonomy = "autonomous"\nmodel = "{HAIKU}"\nretry_model = "{OPUS}"'
    configure(project, top, f'[agents.coder]\nmodel = "{SONNET}"\n[limits]\nretries = 0')
    model.script(**honest(reviewer=lambda request: passed() if request.body["model"] == OPUS else fail("No.")))
    run = project.run(ANTHROPIC_MODEL="claude-opus-4-8")
    assert run.statuses == ["done"]
    first = [("planner", HAIKU), ("test-maker", HAIKU), ("coder", SONNET), ("reviewer", HAIKU)]
    assert models(model)[:5] == [*first, ("diagnostician", OPUS)]
    assert {name for _, name in models(model)[4:]} == {OPUS}
    assert "ANTHROPIC_MODEL counts where the workers run" in run.err


@pytest.mark.heavy
def test_the_options_override_the_settings_and_the_variable_fills_in(local_project, model):
    project = local_project
    project.configure(f'[agents.coder]\nmodel = "{SONNET}"\n[agents.planner]\nmax_turns = 9')
    model.script(**honest())
    assert "--budget" in project.run(None, "--budget", "nan").err
    spent = project.greenloop("run", "--model", HAIKU, "--budget", "0.001", ANTHROPIC_MODEL="opus")
    assert "of $0.00 is left" in spent.out + spent.err
    assert "ANTHROPIC_MODEL is not used" in spent.err
    assert model.requests == []

    assert project.run(None, "--model", HAIKU, "--budget", "1").statuses == ["done"]
    assert {name for _, name in models(model)} == {HAIKU}

    model.reset()
    model.script(**honest())
    run = project.greenloop("do", "Add slugify", ANTHROPIC_MODEL="opus[1m]")
    assert dict(models(model)) == {"planner": OPUS, "test-maker": OPUS, "coder": SONNET, "reviewer": OPUS}
    assert f"ANTHROPIC_MODEL makes {OPUS} the model" in run.out + run.err


@pytest.mark.heavy
def test_the_options_hold_for_a_repository_that_is_a_url(project, model):
    run = project.run(None, "--repo", f"file://{project.root}", "--model", "team-x", "--budget", "0.01")
    assert (run.status, model.requests) == (3, [])
    assert "of $0.01 is left" in run.err and '"team-x" has no known price' in run.err
