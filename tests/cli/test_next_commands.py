"""The commands that greenloop suggests are the shortest that do the job."""

import os

import pytest

from orchestrator.cli.display.next_commands import command_to_continue, how_to_take
from orchestrator.core.session import RunOptions, RunState, Session, Spec
from orchestrator.workflows import built_in
from tests.harness import LIST, Project, honest


def test_the_root_list_is_applied_with_no_argument(project, model):
    model.script(**honest())
    project.commit({LIST: None, "tasks.md": "- [ ] Add slugify\n"})
    project.git("branch", "greenloop/other")
    assert "Take it:        greenloop apply\n" in project.greenloop("run").out
    assert project.greenloop("apply", "--json").json["branch"] == "greenloop/tasks"
    assert (project.root / "tasks.md").read_text() == "- [x] Add slugify\n"


@pytest.mark.parametrize(
    ("files", "path", "branch", "run", "apply"),
    [
        ({LIST: None}, "tasks.md", "greenloop/tasks", "greenloop run", "greenloop apply"),
        ({}, LIST, "greenloop/tasks", "greenloop run", "greenloop apply"),
        ({}, "tasks.md", "greenloop/tasks-2", "greenloop run tasks.md", "greenloop apply greenloop/tasks-2"),
        ({LIST: None}, "todo.md", "greenloop/todo", "greenloop run todo.md", "greenloop apply greenloop/todo"),
    ],
)
def test_a_list_is_named_unless_it_is_the_one_that_the_plain_command_takes(tmp_path, files, path, branch, run, apply):
    project = Project(tmp_path / "project", os.environ | {"GIT_CONFIG_GLOBAL": os.devnull})
    project.commit(files | {"tasks.md": "- [ ] Add one\n"})
    for name in ("tasks", "tasks-2", "todo"):
        project.git("branch", f"greenloop/{name}")
    spec = Spec(id="a", workflow=built_in("run"), repo=str(project.root), branch=branch, list_path=path)
    session = Session(spec=spec, board=RunState(orders=RunOptions(workflow=built_in("tdd"))))
    assert command_to_continue(session) == run
    assert how_to_take(session).endswith(f"  {apply}")
