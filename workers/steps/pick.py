"""The step `pick`: reads the task list again, and picks the tasks that may start now."""

from orchestrator.core.endings import Verdict
from orchestrator.core.run_data import Picked, RunData
from orchestrator.core.scheduler import is_busy
from orchestrator.core.tasklist import TaskList
from orchestrator.core.tasklist.tdd_pairs import held_back, partners
from orchestrator.core.text import one_line, some
from workers.landing.branch import RunBranch
from workers.step.context import StepContext


def perform(step: StepContext) -> Verdict:
    run_state = step.session.board
    assert run_state
    branch = RunBranch.of(step)
    tasks = branch.tasks
    only = tasks.select(run_state.orders.only) if run_state.orders.only else None
    busy = [task_state.task for task_state in run_state.flights.values() if is_busy(task_state)]
    idle = {id: task_state for id, task_state in run_state.flights.items() if not is_busy(task_state)}
    parked = [task_state.task for task_state in idle.values()]
    texts = {key.text for key in only or ()}
    chosen = [task for task in tasks.tasks if only is None or task.key in only or {*task.parents} & texts]
    ready = tasks.ready(busy, parked, run_state.orders.parallel, only)
    if given := run_state.orders.task:
        chosen = [task for task in tasks.tasks if task.key == given.key]
        ready = [task for task in chosen if task.state != "done" and not run_state.started]
    open = [task for task in chosen if task.state == "open"]
    if ready:
        step.secrets.check_list(
            branch.text if step.spec.list_path else "\n".join(task.text for task in ready), branch.tip
        )
    under_way = [*ready, *(task for task in open if task.key in busy)]
    picked = Picked(
        tasks=tuple(
            task.but(parent_details=tasks.parent_details(task.key), partners=partners(task, open, {*busy, *parked}))
            for task in ready
            if not held_back(task, under_way, open)
        ),
        gone=tuple(id for id, task_state in idle.items() if tasks.state_of(task_state.task) in (None, "done")),
        open=len(open),
        stuck=sum(task.state == "stuck" for task in chosen),
    )
    return RunData(
        picked=picked,
        tip=branch.tip,
        marked=step.put(branch.text.encode(), "marked"),
        only_marks=branch.has_only_marks,
        skipped_boxes=_notice(step.spec.list_path, tasks),
    ).verdict("success")


def _notice(path: str | None, tasks: TaskList) -> str:
    if not (path and tasks.skipped):
        return ""
    quoted = some((f'"{one_line(box.text, 60)}"' for box in tasks.skipped), 3)
    return f"Still open in {path}, and not read as a task: {quoted}. `greenloop tasks` says why."
