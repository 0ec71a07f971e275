"""The trees that are tested. Each holds the task list, as the commit will."""

from collections.abc import Sequence
from dataclasses import replace

from orchestrator.core.tasklist import Mark, TaskKey, apply_marks, trailers
from orchestrator.core.work import Work
from orchestrator.store.sessions import LIST
from workers.landing.branch import marked_since
from workers.proof.suite import SuiteRun
from workers.step.context import StepContext
from workers.workspace.workspace import SetupFailed, Workspace, WorkspaceFactory


def with_list(step: StepContext, factory: WorkspaceFactory) -> WorkspaceFactory:
    """The factory with the list as the user gave it. `doctor` runs a list of its own, so its input has theirs."""
    if step.spec.list_path:
        text = _of_the_run(step, LIST)
        return replace(factory, task_list=(step.spec.list_path, text)) if text else factory
    given = step.spec.input.get("task_list") if step.spec.aside else None
    return replace(factory, task_list=(given[0], given[1].encode())) if given else factory


def with_tick(
    step: StepContext, factory: WorkspaceFactory, work: Work, tip: str, ahead: Sequence[TaskKey] = ()
) -> WorkspaceFactory:
    """The factory with the list as the task's commit would leave it, on `tip` and after the tasks `ahead`."""
    path, task, text = step.spec.list_path, step.spec.task, _of_the_run(step, "marked")
    if not (path and task and text):
        return with_list(step, factory)
    # The run reads its list only when it has a slot to fill, so that text may lack the latest ticks.
    marks = [each.mark for each in marked_since(step.clone, step.context.base, tip) or ()]
    landed = [mark for mark in trailers.standing(marks, step.clone.text(tip, path)) if mark.kind == "done"]
    coming = [Mark(kind="done", key=key) for key in (*ahead, task.key, *(each.key for each in work.joined))]
    return replace(
        factory, task_list=(path, apply_marks(text.decode(), [*landed, *coming, *filter(None, [work.mark])]).encode())
    )


def set_up(workspace: Workspace, tree: str, afresh: bool = False) -> SuiteRun | None:
    """Checks the tree out and sets it up. A failure is the change's fault, and is returned, if the base sets up."""
    factory = workspace.factory
    workspace.check_out(factory.with_list(tree))
    try:
        workspace.set_up(afresh)
    except SetupFailed as failed:
        if tree == factory.base:
            raise
        set_up(workspace, factory.base, afresh=True)
        return SuiteRun(problem="The project's set-up fails with this change.", output=failed.output[-4000:])
    return None


def _of_the_run(step: StepContext, name: str) -> bytes:
    """A blob of the run, or nothing. A run that reads its list from the repository has no blob of it."""
    try:
        return step.get(f"{step.session.run or step.session.id}/{name}")
    except LookupError:
        return b""
