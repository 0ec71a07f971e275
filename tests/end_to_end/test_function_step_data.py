"""What function steps are handed and what they return is theirs alone."""

import json

from orchestrator.core.work import Work
from tests.failures.workflows import function_workflow
from tests.harness import honest

RUN_NAMES = ("proposal", "landed", "marked", "tip", "excused", "context", "answer")
OWN_NAMES = {name: {"mine": name} for name in (*Work.model_fields, *RUN_NAMES)}
STEPS = {"give": "tests.functions:give", "echo": "tests.functions:echo"}
AROUND_TDD = """
name = "own"
extends = "tdd"
start = "give"
steps.give = { function = "tests.functions:give", on.success = "planner" }
steps.reviewer.on.pass = "again"
steps.again = { function = "tests.functions:give", on.success = "echo" }
steps.echo = { function = "tests.functions:echo", on.success = "land" }
"""


def test_a_function_cannot_change_what_later_steps_are_handed(client, tmp_path):
    workflow = function_workflow(tmp_path, STEPS, agent="function")
    done = client.wait(client.submit(workflow=workflow, input={"give": {"a": 1}}), timeout=60)
    assert done.data["echo"] == {"input": {"give": {"a": 1}}, "data": {"a": 1}}


def test_a_job_of_functions_may_return_any_name(client, project, tmp_path):
    id = client.submit(workflow=function_workflow(tmp_path, STEPS, agent="function"), input={"give": OWN_NAMES})
    done = client.wait(id, timeout=60)
    expected = OWN_NAMES | {"echo": {"input": {"give": OWN_NAMES}, "data": OWN_NAMES}}
    assert (done.status, done.data, done.user_data) == ("done", expected, expected)
    shown = project.show(id)
    assert (shown["data"], shown["decided"], shown["summary"], shown["commit"]) == (
        expected,
        None,
        shown["title"],
        None,
    )
    assert [project.greenloop(command, id).status for command in ("report", "show")] == [0, 0]


def test_a_tasks_functions_neither_see_nor_forge_its_work(client, project, model):
    model.script(**honest())
    project.write({".greenloop/workflows/own.toml": AROUND_TDD})
    given = ("--input", "task=Add slugify", "--input", f"give={json.dumps(OWN_NAMES)}")
    id = project.greenloop("submit", "--workflow", "own", *given).out.strip()
    assert client.wait(id, timeout=120).status == "done"
    task, commit = client.session(f"{id}-1"), project.git("rev-parse", f"greenloop/{id}").strip()
    assert task.user_data.pop("echo")["data"] == task.user_data == OWN_NAMES
    assert (task.data["commit"], task.data["marked"]) == (commit, {"mine": "marked"})
    shown = project.show(task.id)
    assert (shown["commit"], shown["data"]["commit"]) == (commit, {"mine": "commit"})
    assert project.greenloop("report", id).status == 0
    assert not any("mine" in message for message in project.landed())
