"""The registry of actions, against the modules that perform them and the workflows that name them."""

import ast
import pkgutil
import re
from importlib.resources import files

import pytest

import workers.steps
from orchestrator import InputError
from orchestrator.core import events
from orchestrator.core.decide import decide
from orchestrator.core.endings import Verdict
from orchestrator.core.jobs import Job, start_job
from orchestrator.core.run_data import BuiltCommit, Context, Picked, RunData
from orchestrator.core.session import RunOptions, Spec, TaskRequest, TaskState
from orchestrator.core.settings import Settings
from orchestrator.core.tasklist.model import Task, TaskKey
from orchestrator.core.work import Work
from orchestrator.core.workflow.actions import (
    ACTIONS,
    BUILT_IN_AGENTS,
    CHAT_AGENTS,
    MODEL_AGENTS,
    PERSON,
    PUBLIC_ACTIONS,
    RUN,
)
from orchestrator.core.workflow.model import OTHERWISE
from orchestrator.workflows import built_in, read_workflow
from tests.harness import ROOT

PERFORMED = [name for name, action in ACTIONS.items() if action.agent not in (RUN, PERSON)]
WORKFLOWS = [file.name[:-5] for file in files("orchestrator.workflows").iterdir() if file.name.endswith(".toml")]


def test_each_module_of_steps_has_an_entry_and_each_entry_a_module():
    modules = {module.name for module in pkgutil.iter_modules(workers.steps.__path__)}
    assert modules == {name.replace("-", "_") for name in PERFORMED}


@pytest.mark.parametrize("name", PERFORMED)
def test_a_module_performs_its_action_and_names_only_its_outcomes(name):
    module = ast.parse(files(workers.steps).joinpath(f"{name.replace('-', '_')}.py").read_text())
    assert "perform" in {node.name for node in module.body if isinstance(node, ast.FunctionDef)}
    returned = {
        call.args[0].value
        for node in ast.walk(module)
        if isinstance(node, ast.Return) and isinstance(call := node.value, ast.Call)
        if ast.unparse(call.func).endswith("verdict") and isinstance(call.args[0], ast.Constant)
    }
    assert ACTIONS[name].outcomes is None or returned <= set(ACTIONS[name].outcomes)


@pytest.mark.parametrize("name", WORKFLOWS)
def test_a_built_in_workflow_agrees_with_the_registry(name):
    for step in built_in(name).steps.values():
        action = ACTIONS[step.action]
        assert action.agent in (None, step.agent)
        assert action.outcomes is None or step.on.keys() <= {*action.outcomes, OTHERWISE}


def test_entries_refer_to_actions_and_fields_that_exist():
    assert {action.needs[0] for action in ACTIONS.values() if action.needs} <= PUBLIC_ACTIONS.keys()
    assert {name for action in ACTIONS.values() for name in action.forgets} <= Work.model_fields.keys()


def test_the_lists_of_agents_follow_from_the_entries():
    assert MODEL_AGENTS == ("planner", "test-maker", "coder", "reviewer", "diagnostician", "curator")
    assert (("git", "tester", *MODEL_AGENTS), ("router", "summary", "claude")) == (BUILT_IN_AGENTS, CHAT_AGENTS)


@pytest.mark.parametrize(
    "name",
    [
        "adopt",
        "build",
        "check",
        "check-claude",
        "claude",
        "curate",
        "diagnose",
        "keep-unproven",
        "move",
        "pick",
        "prepare",
        "restart",
        "route",
        "run-tests",
        "summarize",
        "verify",
        "vouch",
    ],
)
def test_a_users_workflow_cannot_name_an_internal_action(name):
    with pytest.raises(InputError, match=f'there is no action "{name}"') as refused:
        read_workflow("own", f'name = "own"\nstart = "a"\n[steps.a]\naction = "{name}"\non.otherwise = "done"')
    assert f'Did you mean "{name}"' not in str(refused.value)


def test_a_design_stands_in_for_the_task_only_where_a_step_reads_it():
    def start(workflow):
        job = Job(repo="/srv/shop", input={"design": "{x}.md"})
        return start_job("id", job, built_in("run"), RunOptions(workflow=built_in(workflow)))[0]

    assert start("component").spec.title == "Build the component that {x}.md describes"
    with pytest.raises(InputError, match="needs its task"):
        start("tdd")


def renamed(workflow):
    def new(name):
        return f"x-{name}" if name in workflow.steps else name

    steps = {
        new(name): step.but(on={outcome: route.but(to=new(route.to)) for outcome, route in step.on.items()})
        for name, step in workflow.steps.items()
    }
    return workflow.but(start=new(workflow.start), steps=steps)


def complete(run, outcome, **data):
    ending = RunData(**data).verdict(outcome)
    return decide(run, events.StepCompleted(token=run.token, step=run.visit.step, ending=ending)).session


def test_the_scheduler_knows_a_runs_steps_by_their_actions_whatever_they_are_called():
    task, orders = Task(key=TaskKey(text="Add"), line=1, state="open"), RunOptions(workflow=built_in("tdd"))
    built = BuiltCommit(commit="b", expected_head=None, after="a", pack="")
    run = decide(None, events.Started(spec=Spec(id="r", workflow=renamed(built_in("run"))), orders=orders)).session
    catching_up = complete(run, "behind", built=built)
    assert decide(catching_up, events.Cancelled()).session.status == "cancelled"
    run = complete(complete(run, "success", context=Context(base="a", tip="a", settings=Settings())), "success")
    assert run.visit.step == "x-pick"
    run = complete(run, "success", picked=Picked(tasks=(task,), gone=(), open=1, stuck=0))
    asking = TaskState(task=task.key, version=1, request=TaskRequest(token="t", step="land", action="land", data={}))
    run = decide(run, events.Reported(session="r-1", flight=asking)).session
    run = complete(run, "built", built=built, answer=Verdict(outcome="success"))
    # A move for a task cannot be taken back, so the cancel waits for it.
    run = decide(run, events.Cancelled()).session
    assert (run.visit.step, run.status) == ("x-move", "running")
    assert complete(run, "success", tip="b").status == "cancelled"


def test_the_manual_lists_the_actions_that_users_may_name_and_no_others():
    section = (ROOT / "docs/workflows.md").read_text().partition("### Built-in actions")[2].partition("\n#")[0]
    listed = re.findall(r"`([\w-]+)`", " ".join(re.findall(r"(?m)^\|([^|]*)", section)))
    assert set(listed) == {name for name, action in PUBLIC_ACTIONS.items() if not action.key}
