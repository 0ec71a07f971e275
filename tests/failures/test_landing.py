"""Landing survives crashes, and a branch that the user moves, checks out or deletes."""

import threading

import pytest

from tests.harness import LIST, any_task, honest, until
from workers.testing import by_task, hang, passed

BRANCH = "greenloop/tasks"


def commit_on(project, branch, message):
    commit = project.git("commit-tree", f"{branch}^{{tree}}", "-p", branch, "-m", message).strip()
    project.git("update-ref", f"refs/heads/{branch}", commit)
    return commit


@pytest.mark.heavy
def test_after_a_death_between_moving_the_branch_and_saying_so_the_retry_finds_its_commit(rig, model):
    model.script(**honest())
    project, trigger = rig.project(), rig.folder / "branch-moved"
    trigger.touch()
    rig.orchestrator()
    worker = rig.worker(GREENLOOP_CRASH_AT=str(trigger))
    run, task = rig.task(project)
    assert worker.wait(90) == -9
    landed = project.git("rev-parse", f"greenloop/{run}").strip()
    users = commit_on(project, f"greenloop/{run}", "On top")
    # Even a cancel does not make the task disown its commit.
    rig.client.cancel(run)
    rig.worker("--agents", "git")
    until(lambda: rig.client.session(task).end)
    assert (rig.client.session(task).status, rig.client.session(task).data["commit"]) == ("done", landed)
    assert project.git("rev-list", f"main..greenloop/{run}").split() == [users, landed]


def held_at_the_second_review(project, model):
    reply = threading.Event()
    model.script(**any_task() | {"reviewer": by_task({"two": hang(reply, passed()), "": passed()})})
    project.write({LIST: "- [ ] Add one\n- [ ] Add two\n"})
    run = project.start("run", "--json")
    model.wait_for("reviewer", count=2, timeout=90)
    return run, reply


@pytest.mark.heavy
def test_a_branch_that_the_user_checks_out_and_commits_to_waits_and_keeps_their_commit(project, model):
    run, reply = held_at_the_second_review(project, model)
    theirs = project.root.with_name("theirs")
    project.git("worktree", "add", "-q", str(theirs), BRANCH)
    (theirs / "README").write_text("Mine.\n")
    project.git("-C", str(theirs), "add", "README")
    project.git("-C", str(theirs), "commit", "-qm", "Mine")
    users = project.git("rev-parse", BRANCH)
    reply.set()
    waiting = project.finish(run)
    assert (waiting.status, project.git("rev-parse", BRANCH)) == (3, users)
    assert f"{BRANCH} is checked out in {theirs}" in waiting.err
    project.git("worktree", "remove", str(theirs))
    assert project.run().status == 0
    assert (project.git("rev-parse", f"{BRANCH}^"), project.on_branch("README")) == (users, "Mine.\n")
    assert (len(project.landed()), len(model.requests)) == (2, 8)


@pytest.mark.heavy
def test_a_branch_that_is_deleted_in_mid_run_comes_back_whole(project, model):
    run, reply = held_at_the_second_review(project, model)
    project.git("branch", "-D", BRANCH)
    reply.set()
    assert project.finish(run).statuses == ["done", "done"]
    assert (project.on_branch(), len(project.landed())) == ("- [x] Add one\n- [x] Add two\n", 2)


@pytest.mark.heavy
def test_a_branch_that_moves_after_the_commit_was_built_is_not_overwritten(rig, model):
    model.script(**honest())
    project, trigger = rig.project(), rig.folder / "objects-copied"
    trigger.touch()
    rig.orchestrator()
    worker = rig.worker(GREENLOOP_CRASH_AT=str(trigger))
    run, _ = rig.task(project)
    assert worker.wait(90) == -9
    project.git("branch", f"greenloop/{run}")
    users = commit_on(project, f"greenloop/{run}", "Mine")
    rig.worker("--agents", "git,tester")
    rig.done(run)
    assert (project.git("rev-parse", f"greenloop/{run}^").strip(), len(project.landed())) == (users, 1)
