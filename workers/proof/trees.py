"""The trees that are tested. Each holds the task list, as the commit will."""

from dataclasses import replace

from orchestrator.core.tasklist import Mark, apply_marks
from orchestrator.core.work import Work
from orchestrator.store.sessions import LIST
from workers.proof.suite import SuiteRun
from workers.step.context import Step
from workers.workspace.workspace import SetupFailed, Site, Workspace


def with_list(step: Step, site: Site) -> Site:
    """The site with the list as the user gave it. `doctor` has a list of its own, so it names theirs in its input."""
    if step.spec.list_path:
        text = _of_the_run(step, LIST)
        return replace(site, task_list=(step.spec.list_path, text)) if text else site
    given = step.spec.input.get("task_list") if step.spec.aside else None
    return replace(site, task_list=(given[0], given[1].encode())) if given else site


def with_tick(step: Step, site: Site, work: Work) -> Site:
    """The site with the list as the task's commit would leave it."""
    board = step.session.board
    key = board.serving.task if board and board.serving else step.spec.task and step.spec.task.key
    text = _of_the_run(step, "marked")
    if not (step.spec.list_path and key and text):
        return with_list(step, site)
    ticked = apply_marks(text.decode(), [Mark(kind="done", key=key, also=tuple(task.key for task in work.joined))])
    return replace(site, task_list=(step.spec.list_path, ticked.encode()))


def set_up(workspace: Workspace, tree: str, afresh: bool = False) -> SuiteRun | None:
    """Checks the tree out and sets it up. A failure is the change's fault, and is returned, if the base sets up."""
    site = workspace.site
    workspace.check_out(site.with_list(tree))
    try:
        workspace.set_up(afresh)
    except SetupFailed as failed:
        if tree == site.base:
            raise
        set_up(workspace, site.base, afresh=True)
        return SuiteRun(problem="The project's set-up fails with this change.", output=failed.output[-4000:])
    return None


def _of_the_run(step: Step, name: str) -> bytes:
    """Empty if the run has no such blob, as one that reads its list from the repository has none."""
    try:
        return step.get(f"{step.session.run or step.session.id}/{name}")
    except LookupError:
        return b""
