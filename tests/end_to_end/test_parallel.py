"""Tasks that run in parallel, and their conflicts when they land."""

import threading

import pytest

from tests.harness import LIST, Project, any_task, until, writes
from workers.testing import by_task, finish, hang, in_turn


def meeting(count, then):
    """A reply that is given only once that many requests are waiting for it at the same time."""
    barrier = threading.Barrier(count, timeout=120)

    def script(request):
        barrier.wait()
        return then

    return script


@pytest.mark.heavy
def test_marked_tasks_run_side_by_side_within_their_phase_and_land_tested_on_the_tip(project, model):
    model.script(**any_task() | {"planner": by_task({"[P]": meeting(2, finish()), "": finish()})})
    run = project.run(
        "## One\n- [ ] T1 [P] Add one\n- [ ] T2 [P] Add two\n## Two\n- [ ] T3 Add three\n", "--parallel", "4"
    )
    assert run.statuses == ["done"] * 3
    assert [request.task for request in model.requests[-4:]] == ["T3 Add three"] * 4
    assert [message.split("Green: ")[1].split()[0] for message in project.landed()] == ["2", "3", "4"]
    assert project.on_branch().count("[x]") == 3


@pytest.mark.heavy
def test_a_textual_conflict_goes_back_to_the_coder_on_the_new_base(project, model):
    scripts = any_task()

    def coder(request):
        name, again = request.task.split()[-1], "conflicts with new commits" in request.text
        return writes(
            {f"shop/{name}.py": f"def value():\n    return '{name}'\n", "NEWS": "one, two\n" if again else f"{name}\n"}
        )

    model.script(**scripts | {"planner": meeting(2, finish()), "coder": coder})
    run = project.run("- [ ] Add one\n- [ ] Add two\n", "--parallel", "2")
    assert run.statuses == ["done", "done"]
    assert (model.steps_of("test-maker"), model.steps_of("coder"), model.steps_of("reviewer")) == (2, 3, 3)
    assert project.on_branch("NEWS") == "one, two\n"


def test_a_conflict_in_tests_goes_back_to_the_test_maker(project, model):
    scripts = any_task()

    def test_maker(request):
        name = request.task.split()[-1]
        path = f"tests/test_{name}.py" if "conflicts with new commits" in request.text else "tests/test_new.py"
        return writes({path: f"def test_{name}():\n    import shop.{name}\n"})

    model.script(**scripts | {"planner": meeting(2, finish()), "test_maker": test_maker})
    assert project.run("- [ ] Add one\n- [ ] Add two\n", "--parallel", "2").statuses == ["done", "done"]
    assert model.steps_of("test-maker") == 3


def test_a_change_that_merges_cleanly_but_breaks_on_the_tip_does_not_land(project, model):
    moved = threading.Event()
    uses_double = "from shop.prices import double\n\n\ndef value():\n    return 'one' * (double(1) // 2)\n"
    scripts = any_task()
    model.script(
        **scripts | {"planner": hang(moved), "coder": in_turn(writes({"shop/one.py": uses_double}), scripts["coder"])}
    )
    project.write({LIST: "- [ ] Add one\n"})
    process = project.start("run", "--json")
    model.wait_for("planner")
    project.git("worktree", "add", "-q", "-b", "greenloop/tasks", "../other")
    project.git("-C", "../other", "rm", "-q", "shop/prices.py", "tests/test_prices.py")
    project.git("-C", "../other", "commit", "-qm", "Drop double")
    project.git("worktree", "remove", "../other")
    moved.set()
    assert project.finish(process).statuses == ["done"]
    assert "not green" in model.requests_of("coder")[1].text
    assert "double" not in project.on_branch("shop/one.py")


def test_a_task_that_depends_on_a_stuck_one_is_blocked(project, model):
    stuck = {
        "planner": by_task({"one": finish(subtasks=["x"]), "": finish()}),
        "diagnostician": finish(cause="rules", fix="No."),
    }
    model.script(**any_task() | stuck)
    run = project.run(
        "- [ ] T1 Add one\n- [ ] T2 Add two (depends on T1)\n- [ ] T3 Add three\n", "--autonomy", "autonomous"
    )
    assert (run.status, [(task["text"][:2], task["status"]) for task in run.tasks]) == (
        1,
        [("T1", "stuck"), ("T3", "done"), ("T2", "blocked")],
    )


@pytest.mark.heavy
def test_a_second_run_on_the_branch_is_refused_and_an_edit_counts_from_the_next_task(project, model):
    edited = threading.Event()
    model.script(**any_task() | {"planner": hang(edited)})
    project.write({LIST: "- [ ] Add one\n- [ ] Add two\n"})
    process = project.start("run", "--json")
    model.wait_for("planner")
    project.write({LIST: "# Mine\n\n- [ ] Add three\n- [ ] Add one\n"})
    second = project.run()
    assert second.status == 2
    assert "is working on greenloop/tasks" in second.err
    edited.set()
    assert [task["text"] for task in project.finish(process).tasks] == ["Add one", "Add three"]
    assert project.on_branch() == "# Mine\n\n- [x] Add three\n- [x] Add one\n"


@pytest.mark.heavy
def test_a_list_of_a_thousand_does_not_starve_one_job(project, model, client, tmp_path):
    model.script(**any_task() | {"planner": by_task({"Add one": finish(), "": finish(kind="person")})})
    model.delay = 0.2
    long = project.run("".join(f"- [ ] Think about {n}\n" for n in range(1000)), "--detach", "--parallel", "4")
    until(lambda: model.requests)
    other = Project(tmp_path / "other", project.env)
    assert client.wait(client.submit(repo=str(other.root), input={"task": "Add one"}), timeout=60).status == "done"
    assert client.session(long.json["session"]).status == "running"
    assert model.steps_of("planner") < 500
