"""`greenloop apply` merges a run's branch, and keeps the user's uncommitted work."""

import os

import pytest

from orchestrator.checkout.apply import apply, find_branch
from orchestrator.checkout.checkout import Checkout
from orchestrator.core.errors import InputError
from orchestrator.core.tasklist import Mark, TaskKey, trailers
from tests.harness import LIST, SLUG_CODE, Project

BRANCH = "greenloop/tasks"
EDITED = "\ufeff* [ ] Add first\r\n* [ ] Add slugify"


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    return Project(tmp_path / "project", dict(os.environ))


def land(repo, kind="done", text="- [x] Add slugify\n", files=None):
    repo.git("checkout", "-qB", BRANCH)
    repo.write((files or {"shop/slug.py": SLUG_CODE}) | {LIST: text})
    repo.git("add", "-Af")
    repo.git("commit", "-qm", f"Work\n\n{trailers.write(Mark(kind=kind, key=TaskKey(text='Add slugify')), 'a-1')}")
    repo.git("checkout", "-q", "main")


def applied(repo):
    return apply(Checkout(repo.root), BRANCH)


def state(repo):
    files = {file: file.read_bytes() for file in repo.root.rglob("*") if file.is_file() and ".git" not in file.parts}
    return files, repo.git("ls-files", "--stage"), repo.git("rev-parse", "HEAD")


def test_a_clean_checkout_moves_forward_once(repo):
    land(repo)
    assert applied(repo) == repo.git("rev-parse", BRANCH).strip() == repo.git("rev-parse", "main").strip()
    assert (repo.git("status", "--porcelain"), applied(repo)) == ("", None)


@pytest.mark.parametrize("how", ["modified", "staged", "untracked", "ignored", "committed"])
def test_the_list_gets_its_marks_and_keeps_every_other_byte(repo, how):
    if how in ("untracked", "ignored"):
        repo.commit({LIST: None, ".gitignore": "workflow/\n" if how == "ignored" else ""})
    land(repo)
    (repo.commit if how == "committed" else repo.write)({LIST: EDITED})
    if how == "staged":
        repo.git("add", LIST)
    applied(repo)
    assert (repo.root / LIST).read_bytes().decode() == "\ufeff* [ ] Add first\r\n* [x] Add slugify"
    assert repo.git("status", "--porcelain") == {"committed": "", "staged": f"M  {LIST}\n"}.get(how, f" M {LIST}\n")
    assert (repo.root / "shop/slug.py").read_text() == SLUG_CODE
    assert repo.git("log", f"HEAD..{BRANCH}") == ""


def test_a_list_that_has_become_a_link_stays_one(repo):
    land(repo)
    repo.write({LIST: None, "mine.md": EDITED})
    (repo.root / LIST).symlink_to("../mine.md")
    applied(repo)
    assert (repo.root / LIST).is_symlink() and (repo.root / "mine.md").read_text().endswith("[x] Add slugify")


def test_a_file_that_the_user_has_deleted_is_not_brought_back(repo):
    land(repo, files={"shop/prices.py": "# Changed.\n"})
    repo.write({"shop/prices.py": None})
    before = state(repo)
    with pytest.raises(InputError, match=r"uncommitted work in shop/prices\.py"):
        applied(repo)
    assert state(repo) == before


def test_staged_work_stays_staged_and_out_of_the_merge(repo):
    land(repo)
    repo.commit({"README": "Mine.\n"})
    repo.write({"shop/prices.py": "staged\n", "new.py": "staged\n"})
    repo.git("add", "-A")
    repo.write({"shop/prices.py": "and more\n", "notes": "untracked\n"})
    before = repo.git("status", "--porcelain"), repo.git("diff", "--cached"), repo.git("diff")
    applied(repo)
    assert (repo.git("status", "--porcelain"), repo.git("diff", "--cached"), repo.git("diff")) == before
    assert repo.git("diff", "--name-only", "HEAD^1", "HEAD").split() == ["shop/slug.py", LIST]


IN_THE_WAY = {
    "modified": ("shop/prices.py", lambda r: None),
    "staged": ("shop/prices.py", lambda r: r.git("add", "shop")),
    "conflicting": ("shop/prices.py", lambda r: r.commit({})),
    "untracked": ("new/é.py", lambda r: None),
    "ignored": ("new/é.py", lambda r: r.write({".git/info/exclude": "new\n"})),
    "an ignored file where a folder goes": ("new", lambda r: r.write({".git/info/exclude": "new\n"})),
    "an ignored folder where a file goes": ("new/é.py/x", lambda r: r.write({".git/info/exclude": "new\n"})),
}


@pytest.mark.parametrize("case", IN_THE_WAY)
def test_work_that_would_be_lost_is_named_and_nothing_changes(repo, case):
    land(repo, files={"shop/prices.py": "theirs\n", "new/é.py": "theirs\n"})
    path, then = IN_THE_WAY[case]
    repo.write({path: "mine\n", LIST: EDITED})
    then(repo)
    before = state(repo)
    with pytest.raises(InputError, match=f" in {path}\\."):
        applied(repo)
    assert state(repo) == before


def test_a_task_that_was_reopened_loses_its_stuck_mark(repo):
    repo.commit({LIST: "- [!] Add slugify (STUCK)\n"})
    land(repo, "open", "- [ ] Add slugify\n")
    repo.write({LIST: "- [!] Add slugify (STUCK)\n- [ ] More\n"})
    applied(repo)
    assert (repo.root / LIST).read_text() == "- [ ] Add slugify\n- [ ] More\n"


def test_a_branch_is_found_by_its_list_its_name_or_its_run(repo):
    checkout = Checkout(repo.root)
    repo.git("branch", "greenloop/0a1b")
    assert find_branch(checkout, None) == "greenloop/0a1b"
    repo.git("branch", "greenloop/docs-todo")
    found = [find_branch(checkout, given) for given in ("0a1b", "greenloop/0a1b", "docs/todo.md")]
    assert found == ["greenloop/0a1b", "greenloop/0a1b", "greenloop/docs-todo"]
    with pytest.raises(InputError, match="Name one of"):
        find_branch(checkout, None)


def test_each_task_of_a_joined_commit_is_ticked_in_its_own_place(repo):
    mark = Mark(kind="done", key=TaskKey(text="Test it", place=1), also=(TaskKey(text="Do it"),))
    repo.git("checkout", "-qb", BRANCH)
    repo.write({LIST: "- [ ] Test it\n- [x] Test it\n- [x] Do it\n- [ ] Do it\n"})
    repo.git("commit", "-qam", f"Work\n\n{trailers.write(mark, 'a-1')}")
    repo.git("checkout", "-q", "main")
    repo.write({LIST: "- [ ] Test it\n- [ ] Test it\n- [ ] Do it\n- [ ] Do it\n"})
    applied(repo)
    assert (repo.root / LIST).read_text() == repo.on_branch()
