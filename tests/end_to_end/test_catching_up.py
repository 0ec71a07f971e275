"""A run takes in the user's new commits, also where they have squashed or rebased its work."""

import pytest

from tests.harness import LIST, any_task

BRANCH = "greenloop/tasks"


def squash(project, upto=BRANCH, message=("-m", "All of it")):
    project.git("merge", "--squash", upto)
    project.git("commit", "-q", *message)


def amended_rebase(project):
    project.git("cherry-pick", f"main..{BRANCH}")
    project.write({"shop/beta.py": "def value():\n    return 'be' + 'ta'\n"})
    project.git("commit", "-qa", "--amend", "--no-edit")


@pytest.fixture
def worked(project, model):
    model.script(**any_task())
    project.commit({LIST: "- [ ] Add alpha\n- [ ] Add beta\n"})
    assert project.run().statuses == ["done", "done"]
    project.commit({"README.md": "A shop.\n"})
    return project


@pytest.mark.heavy
@pytest.mark.parametrize("take", [squash, amended_rebase])
def test_after_a_squash_or_a_rebase_the_next_run_starts_from_the_users_commits(worked, take):
    take(worked)
    edited = "def value():\n    return 'ALPHA'.lower()\n"
    worked.commit({"shop/alpha.py": edited, LIST: "- [x] Add alpha\n- [x] Add beta\n- [ ] Add gamma\n"})
    assert [task["text"] for task in worked.run().tasks] == ["Add gamma"]
    assert worked.git("rev-parse", f"{BRANCH}^") == worked.git("rev-parse", "main")
    assert worked.on_branch("shop/alpha.py") == edited
    assert worked.greenloop("apply", "--json").json["untested"] == []


def test_work_beyond_the_squash_is_kept_and_the_untested_merge_is_named(worked):
    squash(worked, f"{BRANCH}^")
    edited = "def value():\n    return 'ALPHA'.lower()\n"
    worked.commit({"shop/alpha.py": edited})
    again = worked.run()
    assert (again.status, again.tasks) == (0, [])
    assert (worked.on_branch("shop/alpha.py"), worked.on_branch()) == (edited, "- [x] Add alpha\n- [x] Add beta\n")
    applied = worked.greenloop("apply")
    assert "not tested: the work was proven without the changes to README.md, shop/alpha.py" in applied.err
    assert (worked.root / "shop/beta.py").exists()
