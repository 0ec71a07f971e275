"""What a run makes of the lists that people keep."""

import pytest

from orchestrator.store import sessions
from tests.harness import LIST, any_task, honest, until
from workers.testing import by_task, call, finish

PAIR = "- [ ] T1 Write tests for slugify\n- [ ] T2 Implement slugify\n  Lower the case.\n"


def test_tests_and_their_code_are_one_commit_that_ticks_both(project, model):
    model.script(**honest(planner=[finish(join=[9]), finish(join=[2])]))
    run = project.run(PAIR, "--parallel", "2", "--apply")
    assert (run.status, run.statuses) == (0, ["done", "done"]), run.err
    assert run.tasks[0]["commit"] == run.tasks[1]["commit"] == run.json["applied"]
    assert project.on_branch() == PAIR.replace("[ ]", "[x]")
    assert (model.steps_of("planner"), project.git("status", "--porcelain")) == (1, "")
    assert "not among the tasks" in model.requests_of("planner")[1].results[0]
    assert "Implement" not in model.requests_of("planner")[0].task
    for agent in ("test-maker", "coder", "reviewer"):
        assert "Lower the case." in model.requests_of(agent)[0].task


def test_a_joined_task_that_gains_a_subtask_is_neither_ticked_nor_reported_done(project, model, client):
    def plan(request):
        project.write({LIST: PAIR + "  - [ ] Sign it off\n"})
        runs = {each["run"] for each in client.sessions() if each["title"].startswith("T1 Write")}
        until(lambda: any(b"Sign it" in sessions.blob(client.store, f"{run}/{sessions.LIST}") for run in runs))
        return finish(join=[2])

    model.script(**honest(planner=by_task({"Write tests": plan, "": finish(kind="person")})))
    run = project.run(PAIR)
    assert [task["text"] for task in run.tasks if task["status"] == "done"] == ["T1 Write tests for slugify"]
    assert "- [ ] T2 Implement" in project.on_branch()


def test_the_specs_beside_an_ignored_list_reach_the_agents(project, model):
    project.commit({"plans/a/design.md": "Committed words.", "plans/a/spec.md": "Old.", ".gitignore": "plans/\n"})
    project.git("add", "-f", "plans")
    project.commit({})
    project.write(
        {
            "plans/a/tasks.md": "- [ ] Add slugify\n",
            "plans/a/spec.md": "Edited words.",
            "plans/a/contracts/api.yaml": "ignored: words",
            "plans/a/research.md": "The long one.\n" + "x" * 35_000,
            "plans/a/other.md": "- [ ] Another list",
            "../outside.md": "Not for the model.",
        }
    )
    (project.root / "plans/a/link.md").symlink_to(project.root.parent / "outside.md")
    model.script(**honest(planner=[call("read_file", path="plans/a/research.md"), finish()]))
    run = project.greenloop("run", "plans/a/tasks.md")
    assert "greenloop apply greenloop/plans-a-tasks" in run.out
    for request in model.requests:
        assert all(words in request.text for words in ("Committed words.", "Edited words.", "ignored: words"))
        assert not any(words in request.text for words in ("Another list", "Not for the model."))
    assert model.requests_of("planner")[1].results[0].startswith("1\tThe long one.")
    assert project.greenloop("apply", "plans/a/tasks.md").status == 0
    assert (project.root / "plans/a/tasks.md").read_text() == "- [x] Add slugify\n"


@pytest.mark.heavy
def test_only_takes_what_is_named_and_an_edit_counts_from_the_next_task(project, model):
    def plan(request):
        project.write({"workflow/tasks.md": "# A\n- [ ] Add one\n# B\n- [ ] Add two\n- [ ] Add four\n"})
        return finish()

    model.script(**any_task() | {"planner": by_task({"two": plan, "": finish()})})
    run = project.run("# A\n- [ ] Add one\n# B\n- [ ] Add two\n- [ ] Add three\n", "--only", "B")
    assert [(task["text"], task["status"]) for task in run.tasks] == [("Add two", "done"), ("Add four", "done")]
