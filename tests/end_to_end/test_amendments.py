"""`revise` and `drop`: changing and taking back a task that has landed."""

import pytest

from tests.harness import LIST, any_task, writes
from tests.oracle import assert_each_commit_passes
from workers.testing import by_task, finish

BRANCH = "greenloop/tasks"
LOUD_TEST = "def test_alpha():\n    from shop.alpha import value\n\n    assert value() == 'ALPHA'\n"
LOUD = {
    "test_maker": writes({"tests/test_alpha.py": LOUD_TEST}),
    "coder": writes({"shop/alpha.py": "def value():\n    return 'ALPHA'\n"}),
}


@pytest.mark.heavy
def test_a_task_is_revised_then_dropped_with_its_revision_and_done_again(project, model):
    model.script(**any_task())
    alpha, _ = project.run("- [ ] T1 Add alpha\n  In a module.\n- [ ] T2 Add beta\n").tasks
    model.reset()
    model.script(**any_task() | LOUD)
    revised = project.greenloop("revise", alpha["session"], "Make it loud", "--json")
    assert (revised.status, revised.only_task["commit"]) == (0, project.git("rev-parse", BRANCH).strip())
    coder = next(request.text for request in model.requests if request.agent == "coder")
    assert all(part in coder for part in ("Make it loud", "T1 Add alpha\nIn a module.", "+    return 'alpha'"))
    assert "assert value()" not in coder
    assert "1 test failed without the change" in project.landed()[-1]
    assert project.on_branch().count("[x]") == 2

    model.reset()
    dropped = project.greenloop("drop", "T1")
    assert (dropped.status, model.requests, "its box is open again" in dropped.out) == (0, [], True)
    assert project.on_branch() == "- [ ] T1 Add alpha\n  In a module.\n- [x] T2 Add beta\n"
    assert project.git("diff", "--name-only", "main", BRANCH).split() == ["shop/beta.py", "tests/test_beta.py", LIST]
    again = project.greenloop("revise", alpha["commit"][:8], "Make it quiet")
    assert (again.status, "It has been dropped" in again.out, model.requests) == (1, True, [])

    model.script(**any_task())
    assert [task["text"] for task in project.run().tasks] == ["T1 Add alpha"]
    assert project.on_branch().count("[x]") == 2
    assert_each_commit_passes(project, "python -m pytest -q")


USES_ALPHA = "from shop import alpha\n\n\ndef value():\n    return 'beta' if alpha.value() else ''\n"


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("beta", "files"),
    [
        ("T2 Add beta (depends on T1)", {}),
        ("T2 Add beta", {"shop/alpha.py": "def value():\n    return 'ALPHA'.lower()\n"}),
        ("T2 Add beta", {"shop/beta.py": USES_ALPHA}),
    ],
    ids=["by the list", "by its lines", "by its tests"],
)
def test_a_task_that_later_work_depends_on_is_not_dropped(project, model, beta, files):
    coder = writes({"shop/beta.py": "def value():\n    return 'beta'\n"} | files)
    model.script(**any_task() | {"coder": by_task({"beta": coder, "": any_task()["coder"]})})
    alpha, _ = project.run(f"- [ ] T1 Add alpha\n- [ ] {beta}\n").tasks
    before = project.git("rev-parse", BRANCH)
    refused = project.greenloop("drop", alpha["session"])
    assert (refused.status, f'"{beta}"' in refused.out, project.git("rev-parse", BRANCH)) == (1, True, before)


@pytest.mark.heavy
def test_a_job_is_revised_and_dropped_from_python_after_it_was_squashed(project, model, client):
    model.script(**any_task())
    done = client.do("Add alpha", project.root)
    project.git("merge", "--squash", done.run.spec.branch)
    project.commit({})
    model.script(**LOUD | {"planner": finish("Louder.", subtasks=["One", "Two"])})
    (revision,) = client.revise(done.run.id, "Make it loud").tasks
    assert "ALPHA" in project.on_branch("shop/alpha.py", revision.commit)
    (dropped,) = client.drop(revision.session.id).tasks
    assert project.git("diff", "main", dropped.commit) == ""


@pytest.mark.heavy
def test_a_drop_after_a_squash_takes_the_revisions_too(project, model):
    model.script(**any_task())
    project.commit({LIST: "- [ ] T1 Add alpha\n"})
    project.run()
    model.script(
        **any_task()
        | {
            "test_maker": writes(
                {"tests/test_loud.py": "def test_loud():\n    import shop.loud\n    assert shop.loud.ON\n"},
                stubs={"shop/loud.py": "ON = None"},
            ),
            "coder": writes({"shop/loud.py": "ON = True\n"}),
        }
    )
    assert project.greenloop("revise", "T1", "Make it loud").status == 0
    project.git("merge", "--squash", BRANCH)
    project.commit({})
    project.run()
    assert project.greenloop("drop", "T1").status == 0
    assert project.git("diff", "main^", BRANCH) == ""
