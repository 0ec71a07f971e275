"""Which list is taken, which branch it lands on, and that the repository stays whole."""

import os

import pytest

from orchestrator.core.errors import InputError
from orchestrator.core.tasklist import Mark, TaskKey, trailers
from orchestrator.runs.request import list_request
from tests.harness import LIST, Project, any_task
from workers.git import git
from workers.git.clone import Clone

ONE = "- [ ] Add one\n"


@pytest.fixture
def repo(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    repo = Project(tmp_path / "project", dict(os.environ))
    repo.commit({LIST: None, "tasks.md": ONE, "docs/plan.md": ONE, "docs-plan.md": "- [ ] Add two\n"})
    return repo


@pytest.fixture(params=["{}", "file://{}"])
def taken(repo, request):
    def taken(given=None):
        run_request = list_request(request.param.format(repo.root), given)
        return run_request.list_path, run_request.branch

    return taken


def tick(repo, branch, path, **more):
    repo.git("checkout", "-qB", branch)
    repo.write({path: "- [x] Add one\n"} | more)
    repo.git("commit", "-qam", f"Work\n\n{trailers.write(Mark(kind='done', key=TaskKey(text='Add one')), 'a-1')}")
    repo.git("checkout", "-q", "main")


def test_a_branch_belongs_to_the_list_that_it_marks(repo, taken):
    assert taken("docs/plan.md")[1] == taken("docs-plan.md")[1] == "greenloop/docs-plan"
    tick(repo, "greenloop/docs-plan", "docs/plan.md")
    for _ in ("before it is merged", "and after"):
        assert taken("docs/plan.md")[1] == "greenloop/docs-plan"
        assert taken("docs-plan.md")[1].startswith("greenloop/docs-plan-")
        repo.git("merge", "-q", "greenloop/docs-plan")


def test_a_task_that_changes_another_list_does_not_give_it_the_branch(repo):
    tick(repo, "greenloop/docs-plan", "docs/plan.md", **{"docs-plan.md": "- [ ] Add three\n"})
    assert list_request(str(repo.root), "docs/plan.md").branch == "greenloop/docs-plan"
    assert list_request(str(repo.root), "docs-plan.md").branch != "greenloop/docs-plan"


def test_the_default_list_and_its_branch(repo, taken):
    assert taken() == ("tasks.md", "greenloop/tasks")
    repo.commit({LIST: ONE})
    assert taken() == (LIST, "greenloop/tasks")
    unique = taken("tasks.md")[1]
    assert unique.startswith("greenloop/tasks-")
    tick(repo, "greenloop/tasks", "tasks.md")
    assert taken("tasks.md")[1] == "greenloop/tasks"
    assert taken()[1] not in ("greenloop/tasks", unique)
    repo.commit({LIST: None})
    repo.git("branch", "-m", "greenloop/tasks", unique)
    assert taken() == ("tasks.md", unique)


@pytest.mark.heavy
def test_a_run_that_has_landed_nothing_yet_keeps_its_branch(project, model):
    model.script(**any_task())
    project.commit({LIST: None, "tasks.md": ONE})
    project.configure("[budget]\nusd = 0.001")
    assert project.run().json["branch"] == "greenloop/tasks"
    project.configure()
    other = project.run("- [ ] Add two\n")
    assert (other.statuses, other.json["branch"].startswith("greenloop/tasks-")) == (["done"], True)
    assert project.greenloop("run", "tasks.md", "--json").json["branch"] == "greenloop/tasks"
    assert project.greenloop("apply").status == project.greenloop("apply", "tasks.md").status == 0
    assert [(project.root / path).read_text() for path in ("tasks.md", LIST)] == ["- [x] Add one\n", "- [x] Add two\n"]


@pytest.mark.heavy
def test_a_branch_that_is_deleted_and_pruned_comes_back_whole(project, model):
    scripts = any_task()

    def prune_then_code(request):
        if "two" in request.task:
            project.git("commit-graph", "write", "--reachable")
            project.git("branch", "-D", "greenloop/tasks")
            project.git("gc", "-q", "--prune=now")
        return scripts["coder"](request)

    model.script(**scripts | {"coder": prune_then_code})
    assert project.run("- [ ] Add one\n- [ ] Add two\n").statuses == ["done", "done"]
    project.git("fsck", "--full")
    assert len(project.landed()) == 2
    assert project.greenloop("apply").status == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="Only root can give a folder to another user.")
@pytest.mark.parametrize("how", ["file", "environment"])
def test_another_users_checkout_is_read_only_if_it_is_a_safe_directory(repo, tmp_path, monkeypatch, request, how):
    commit = repo.git("rev-parse", "HEAD").strip()
    for path in (repo.root, *repo.root.rglob("*")):
        os.lchown(path, 54321, 54321)
    request.addfinalizer(git._environment.cache_clear)
    git._environment.cache_clear()
    clone = Clone(tmp_path / "cache", str(repo.root))
    with pytest.raises(InputError, match=r"safe\.directory"):
        clone.fetch(commit)
    (tmp_path / "config").write_text(f"[safe]\ndirectory = {repo.root}\n")
    variables = {"COUNT": "1", "KEY_0": "safe.directory", "VALUE_0": str(repo.root)}
    for name, value in ({"GLOBAL": str(tmp_path / "config")} if how == "file" else variables).items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", value)
    git._environment.cache_clear()
    clone.fetch(commit)
    assert clone.text(commit, "tasks.md") == ONE
