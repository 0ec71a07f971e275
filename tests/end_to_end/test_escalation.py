"""What happens to a task that keeps failing: diagnosis, approval, rejection and retry."""

import os
import pty
import subprocess

import pytest

from orchestrator.views.session import session_view
from tests.harness import GREENLOOP, SLUG_CODE, any_task, honest, processes_in, until, writes
from workers.testing import by_task, call, fail, finish, in_turn, passed, together

FIX = "Join the words with hyphens."
STUCK = "- [!] Add slugify (STUCK)\n"


def third_time_unlucky():
    return in_turn(fail("No docstring."), fail("Still none."), fail("None yet."), passed())


@pytest.mark.heavy
def test_the_third_failure_waits_for_approval_while_the_run_goes_on_and_then_starts_afresh(project, model):
    scripts = any_task()
    peeking = by_task(
        {
            "one": lambda r: together(call("read_file", path="tests/test_one.py"), scripts["coder"](r)),
            "": scripts["coder"],
        }
    )
    model.script(**scripts | {"coder": peeking, "reviewer": by_task({"one": third_time_unlucky(), "": passed()})})
    first = project.run("- [ ] Add one\n- [ ] Add two\n")
    assert (first.status, first.statuses) == (3, ["waiting", "done"])
    id = first.tasks[0]["session"]
    assert f"greenloop approve {id}" in first.err
    diagnostician = model.requests_of("diagnostician")[0].text
    for read in (
        "None yet.",
        "coder: read tests/test_one.py",
        "By the user",
        "assert value() == 'one'",
        "return 'one'",
    ):
        assert read in diagnostician
    (proposal,) = project.greenloop("proposals", "--json").json["proposals"]
    assert (proposal["session"], proposal["recommended_action"]) == (id, {"cause": "code", "fix": FIX})

    assert project.greenloop("approve", proposal["id"]).status == 0
    assert project.greenloop("reject", proposal["id"]).status == 2
    assert project.run().status == 0
    again = [request for request in model.requests if request.session == id][-4:]
    assert [(request.agent, FIX in request.text) for request in again] == [
        *(("planner", True), ("test-maker", False), ("coder", True), ("reviewer", False))
    ]
    assert "No docstring." not in again[2].text
    assert project.show(id)["counters"] == {"escalations": 1}
    assert project.on_branch() == "- [x] Add one\n- [x] Add two\n"


@pytest.mark.heavy
def test_three_more_failures_leave_it_stuck_with_its_work_off_the_branch_until_it_is_retried(project, model):
    model.script(**honest(reviewer=fail("No.")))
    run = project.run(None, "--autonomy", "autonomous")
    assert (run.status, run.statuses, model.steps_of("coder"), model.steps_of("diagnostician")) == (1, ["stuck"], 6, 1)
    assert (project.on_branch(), project.landed()) == (STUCK, [])
    assert project.git("diff", "--name-only", "main", "greenloop/tasks") == "workflow/tasks.md\n"
    id = run.only_task["session"]
    assert "+def slugify(text):" in project.greenloop("show", id).out

    again = project.greenloop("run")
    assert (again.status, model.steps_of("coder")) == (1, 6)
    assert "All tasks complete!" not in again.out

    model.script(reviewer=passed())
    assert project.greenloop("retry", id, "--advice", "Mind the accents.").status == 0
    assert project.run().status == 0
    assert "Mind the accents." in model.requests_of("coder")[-1].text
    assert project.on_branch() == "- [x] Add slugify\n"


def quickly_failing(**agents):
    return honest(coder=call("dispute", test="test_slugify", reason="No."), test_maker=finish(), **agents)


def test_a_rejection_leaves_it_stuck(project, model, client):
    model.script(**quickly_failing())
    id = project.run().only_task["session"]
    assert project.greenloop("reject", id).status == 0
    run = project.run()
    assert (run.status, project.on_branch(), "Take it" in run.err) == (1, STUCK, False)

    ended = client.session(run.json["session"])
    assert client.pause(ended.id).updated == ended.updated
    reasons = {each["id"]: each["reason"] for each in client.sessions()}
    assert "was rejected" in reasons[id] and "1 task got stuck" in reasons[ended.id]
    assert session_view(client.store, ended)["reason"] == reasons[ended.id]


@pytest.mark.heavy
def test_manual_shows_the_diagnosis_and_waits_for_retry(project, model):
    model.script(**quickly_failing())
    run = project.run(None, "--autonomy", "manual")
    id = run.only_task["session"]
    assert run.status == 3
    assert "The spaces stay." in run.err
    assert f"greenloop retry {id}" in project.greenloop("approve", id).err
    model.script(**honest())
    project.greenloop("retry", id)
    assert project.run(None, "--autonomy", "manual").status == 0


def test_a_rules_problem_shows_the_setting_and_is_never_approved_unattended(project, model):
    model.script(
        **quickly_failing(
            diagnostician=finish("Tests lie elsewhere.", cause="rules", fix="Widen.", setting="[tests] paths")
        )
    )
    assert "[tests] paths" in project.run().err
    run = project.run(None, "--autonomy", "autonomous")
    assert (run.statuses, model.steps_of("planner"), project.on_branch()) == (["stuck"], 1, STUCK)
    assert "[tests] paths" in run.err


def test_at_a_terminal_it_asks_and_takes_a_modified_fix(project, model):
    model.script(**quickly_failing())
    ours, theirs = pty.openpty()
    env = project.env | {"TERM": "xterm", "COLUMNS": "100"}
    process = subprocess.Popen(
        [GREENLOOP, "run"], cwd=project.root, env=env, stdin=theirs, stdout=theirs, stderr=theirs
    )
    project.started.append(process)
    os.close(theirs)
    screen = b""

    def await_text(text):
        nonlocal screen
        while text.encode() not in screen:
            screen += os.read(ours, 65536)

    await_text("or later?")
    assert FIX.encode() in screen
    model.script(**honest(coder=writes({"shop/slug.py": SLUG_CODE})))
    os.write(ours, b"m\nUse split.\n")
    await_text("All tasks complete!")
    assert process.wait(30) == 0
    os.close(ours)
    assert "Use split." in model.requests_of("coder")[-1].text


@pytest.mark.heavy
def test_a_cancelled_task_stays_open_and_a_task_ticked_by_hand_is_let_go(project, model):
    model.script(**quickly_failing())
    one, two = (task["session"] for task in project.run("- [ ] Add one\n- [ ] Add two\n").tasks)
    assert project.greenloop("cancel", one, "--json").json["status"] == "cancelled"
    model.script(**any_task())
    run = project.run("- [ ] Add one\n- [x] Add two\n")
    assert (run.status, project.show(two)["status"]) == (0, "cancelled")
    assert len(project.landed()) == 1


@pytest.mark.heavy
def test_in_local_mode_an_answer_or_a_retry_spends_nothing_until_the_next_run(local_project, model, tmp_path):
    model.script(**quickly_failing())
    id = local_project.run().only_task["session"]
    local_project.greenloop("reject", id)
    assert local_project.run().status == 1
    model.script(**honest())
    assert "next `greenloop run" in local_project.greenloop("retry", id).out
    assert processes_in(tmp_path) == []
    assert local_project.run().statuses == ["done"]


def test_a_task_that_is_paused_while_it_waits_stays_paused_once_it_is_approved(project, model, client):
    model.script(**quickly_failing())
    id = project.run().only_task["session"]
    model.script(**honest())
    client.pause(id)
    client.approve(id)
    until(lambda: client.session(id).visit.step == "planner")
    assert (client.session(id).status, client.session(id).token) == ("paused", None)
    assert project.run().statuses == ["done"]
