"""Every view gives a task the same status."""

import re

import pytest

from orchestrator.core.session import Hold, Session, Spec
from orchestrator.core.tasklist import Task, TaskKey
from orchestrator.views.task_status import as_reported, task_status
from orchestrator.workflows import built_in
from tests.harness import LIST, any_task, until
from workers.testing import error, finish, hang


def by_name(**replies):
    """A script that answers the task "Add NAME" with the reply of that name, and otherwise just finishes."""
    return lambda request: replies.get(re.findall(r"Add (\w+)", request.task)[-1], finish())


def named(text):
    return re.search(r"Add (\w+)", text)[1]


def on_page(server, run):
    rows = re.findall(
        r'(?s)<li id="line-\d+"><span class="badge (\w+)">(.*?)</li>', server.get(f"/sessions/{run}").text
    )
    return {named(row): status for status, row in rows}


def in_terminal(text):
    return {name: status for status, name in re.findall(r"(?m)^(\w+) +\w* +(?:T\d )?Add (\w+)", text)}


def in_markdown(text):
    return {name: status.lower() for status, name in re.findall(r"(?m)^## (\w+): `(?:T\d )?Add (\w+)", text)}


def in_json(tasks, field):
    return {named(task[field]): task["status"] for task in tasks}


@pytest.mark.heavy
def test_every_view_agrees_on_each_kind_of_task(server, project, client, model):
    planner = by_name(stuck=error(400), waiting=error(400), cancelled=hang())
    diagnosis = finish("It was refused.", cause="code", fix="Try again.")
    model.script(**any_task() | {"planner": planner, "diagnostician": by_name(stuck=error(400), waiting=diagnosis)})
    project.write(
        {
            LIST: "- [ ] T1 Add done\n- [ ] T2 Add stuck\n- [ ] T3 Add waiting\n"
            "- [ ] T4 Add blocked (depends on T3)\n- [ ] T5 Add cancelled\n- [ ] T6 Add open\n"
        }
    )
    command = project.start("run", "--json", *(f"--only=T{n}" for n in range(1, 6)))
    (hanging,) = until(lambda: {each.session for each in model.requests if "Add cancelled" in each.task}, 120)
    client.cancel(hanging)
    ran = project.finish(command)
    run, sessions = ran.json["session"], [task["session"] for task in ran.tasks if task["session"]]

    # Each task is named after the status that it should have.
    with_session = {name: name for name in ("done", "stuck", "waiting", "cancelled")}
    taken_up = with_session | {"blocked": "blocked"}
    assert on_page(server, run) == taken_up | {"open": "open"}
    assert in_terminal(ran.err) == in_terminal(project.greenloop("show", run).out) == taken_up
    report = project.greenloop("report", run).out
    assert in_markdown(report) == in_markdown(server.get(f"/v1/sessions/{run}/report").text) == taken_up
    assert "Not taken up: 1 open task" in report

    assert in_json(project.greenloop("status", run, "--json").json["sessions"][1:], "title") == with_session
    assert in_json(server.get("/v1/sessions", params={"run": run}).json()["sessions"], "title") == with_session
    assert in_json([server.get(f"/v1/sessions/{id}").json() for id in sessions], "title") == with_session
    assert in_json([project.show(sessions[-1])], "title") == {"cancelled": "cancelled"}

    # The documented vocabulary of `run --json` has no "cancelled": such a task is there to be taken again.
    assert in_json(ran.tasks, "text") == in_json(project.show(run)["tasks"], "text") == taken_up | {"cancelled": "open"}

    client.cancel(run)
    assert "It was cancelled." in project.greenloop("show", run).out


def test_a_task_that_lands_while_the_only_slot_is_spoken_for_is_done_on_the_pages(server, project, client, model):
    def plan(request):
        if named(request.task) == "first":
            return hang() if model.requests_of("diagnostician") else error(400)
        (proposal,) = client.proposals()
        client.approve(proposal.id)
        return finish()

    model.script(**any_task() | {"planner": plan})
    run = project.run("- [ ] Add first\n- [ ] Add second\n", "--detach").json["session"]
    until(lambda: [task.status for task in client.report(run).tasks] == ["open", "done"], 120)
    assert on_page(server, run) == {"first": "running", "second": "done"}
    assert "1 of 2 tasks" in server.get("/").text.partition(f'id="run-{run}"')[2].partition("</article>")[0]


def session(status, **fields):
    task = Task(key=TaskKey(text="Add one"), line=1, state="open")
    end = status if status in ("done", "stuck", "cancelled") else None
    return Session(spec=Spec(id="a-1", workflow=built_in("tdd"), task=task), status=status, end=end, **fields)


@pytest.mark.parametrize(
    ("taken", "mark", "exact", "reported"),
    [
        (None, "stuck", "stuck", "stuck"),
        (session("running"), "stuck", "running", "open"),
        (session("running"), "done", "running", "open"),
        (session("paused"), "open", "paused", "open"),
        (session("stuck"), "open", "stuck", "stuck"),
        (session("waiting"), "done", "done", "waiting"),
        (session("stuck"), "done", "done", "stuck"),
        (session("cancelled"), "done", "done", "open"),
        (session("failed", hold=Hold(kind="fault", reason="")), "open", "failed", "stuck"),
        (session("failed", hold=Hold(kind="input", reason="")), "open", "failed", "open"),
        (session("done", data={"subtasks": ["a"]}), "open", "split", "open"),
        (session("done", data={"subtasks": ["a"]}), "done", "split", "done"),
        (session("done", data={"subtasks": ["a"], "commit": "abc"}), "open", "done", "done"),
    ],
)
def test_the_session_decides_and_only_proven_work_is_reported_as_done(taken, mark, exact, reported):
    assert task_status(taken, mark, False) == exact
    assert as_reported(exact, taken, mark) == reported
