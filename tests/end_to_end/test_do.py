"""`greenloop do` and `Client.do`: one task, with no list."""

import json
import subprocess

import pytest

from orchestrator.core.errors import InputError
from orchestrator.runs.one_task import task_request
from orchestrator.runs.request import find_workflow, list_request
from tests.harness import GREENLOOP, LIST, SLUG_TEST, Project, honest, writes

TRACE = """Traceback (most recent call last):
  File "app.py", line 3, in <module>
    from shop.slug import slugify

- [ ] not a task
ModuleNotFoundError: No module named 'shop.slug'
"""


@pytest.fixture
def repo(tmp_path):
    return str(Project(tmp_path / "repo", None).root)


@pytest.mark.heavy
def test_a_stack_trace_is_one_task_which_is_paid_for_once(project, model, client):
    model.script(**honest(), reproduce=writes({"tests/test_slug.py": SLUG_TEST}))
    command = [GREENLOOP, "do", "-", "--workflow", "bugfix", "--json"]
    done = subprocess.run(command, input=TRACE, cwd=project.root, env=project.env, capture_output=True, text=True)
    report = json.loads(done.stdout)
    (task,) = report["tasks"]
    assert (done.returncode, task["status"]) == (0, "done"), done.stderr
    assert task["text"] == "Fix ModuleNotFoundError: No module named 'shop.slug'"
    assert TRACE.strip() in model.requests[0].task
    assert project.git("diff", "--name-only", "HEAD", report["branch"]).split() == [
        "shop/slug.py",
        "tests/test_slug.py",
    ]
    assert project.on_branch(LIST, report["branch"]) == "- [ ] Add slugify\n"

    asked = len(model.requests)
    assert client.do(TRACE, project.root, workflow="bugfix").run.id == report["session"]
    assert len(model.requests) == asked
    project.commit({})
    later = client.do(TRACE, project.root, workflow="bugfix", timeout=120)
    assert later.run.id != report["session"]
    assert [each.status for each in later.tasks] == ["done"]


def test_tasks_with_one_first_line_are_different_runs(repo):
    assert task_request(repo, "Fix it\nin cart").beside != task_request(repo, "Fix it\nin prices").beside


@pytest.mark.parametrize(
    ("text", "said"),
    [(" \n", "empty"), ("a\0", "NUL"), ("a\udcff", "Unicode"), ("a" * 300_000, "larger")],
    ids=range(4),
)
def test_what_is_no_task_is_refused(repo, text, said):
    with pytest.raises(InputError, match=said):
        task_request(repo, text)


@pytest.mark.parametrize(("given", "shown"), [("Add alpha", "'Add alpha'"), ("Add alpha " * 60, "TEXT")], ids=range(2))
def test_run_points_a_sentence_to_do(repo, given, shown):
    with pytest.raises(InputError, match=f"greenloop do {shown}$"):
        list_request(repo, given)


def test_the_users_own_bugfix_wins(tmp_path):
    assert find_workflow("bugfix", tmp_path)[0].start == "reproduce"
    own = tmp_path / ".greenloop/workflows/bugfix.toml"
    own.parent.mkdir(parents=True)
    own.write_text('name = "bugfix"\nextends = "tdd"\n')
    assert find_workflow("bugfix", tmp_path)[0].start == "planner"
