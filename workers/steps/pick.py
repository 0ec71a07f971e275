"""The step `pick`: reads the task list again, and picks the tasks that may start now."""

from orchestrator.core.endings import Snooze, Verdict
from orchestrator.core.red_suite import FIX_TESTS
from orchestrator.core.run_data import Picked, RunData
from orchestrator.core.scheduler import is_busy
from orchestrator.core.tasklist import TaskList
from orchestrator.core.tasklist.earlier import earlier
from orchestrator.core.tasklist.tdd_pairs import held_back, partners
from orchestrator.core.text import one_line, some
from workers.landing.branch import RunBranch
from workers.step.context import Interrupted, StepContext
from workers.step.foundations import after_foundations


def perform(step: StepContext) -> Verdict:
    run_state = step.session.board
    assert run_state
    branch = RunBranch.of(step)
    tasks = branch.tasks
    options, data = run_state.orders, step.session.run_data
    only = tasks.select(options.only) if options.only else None
    busy = [task_state.task for task_state in run_state.flights.values() if is_busy(task_state)]
    idle = {id: task_state for id, task_state in run_state.flights.items() if not is_busy(task_state)}
    parked = [task_state.task for task_state in idle.values()]
    texts = {key.text for key in only or ()}
    chosen = [task for task in tasks.tasks if only is None or task.key in only or {*task.parents} & texts]
    if options.within is not None:
        chosen = [task for task in chosen if task.top_level == options.within]
        only = {task.key for task in chosen}
    ready = tasks.ready(busy, parked, options.parallel, only)
    ready, blocked_below = after_foundations(step, branch.tip, chosen, ready)
    if given := options.task:
        chosen = [task for task in tasks.tasks if task.key == given.key and not given.amends]
        ready = [task for task in chosen if task.state != "done" and not run_state.started]
    if step.spec.input.get(FIX_TESTS) and not (data.failing or run_state.started):
        chosen, ready = [], []
    unlisted = [task.but(state=branch.state_of(task.key) or "open") for task in branch.unlisted]
    if first := next((task for task in unlisted if task.state != "done"), None):
        ready = [first] if first.state == "open" and first.key not in (*busy, *parked) else []
    chosen += unlisted
    if ready and (until := options.until) and step.attempt.store.now() >= until:
        if not busy:
            raise Interrupted(Snooze(why="budget", reason="The time given with --for is up, so no new task starts."))
        ready = []
    open = [task for task in chosen if task.state == "open"]
    if ready:
        step.secrets.check_list(
            branch.text if step.spec.list_path else "\n".join(task.text for task in ready), branch.tip
        )
    under_way = [*ready, *(task for task in open if task.key in busy)]
    started = dict.fromkeys(parked, False) | {task.key: True for task in under_way}
    picked = Picked(
        tasks=tuple(
            task.but(
                parent_details=tasks.parent_details(task.key),
                partners=partners(task, open, {*busy, *parked}),
                earlier=earlier(task, tasks.tasks, started),
            )
            for task in ready
            if not held_back(task, under_way, open)
        ),
        gone=tuple(id for id, task_state in idle.items() if branch.state_of(task_state.task) in (None, "done")),
        open=len(open),
        stuck=sum(task.state == "stuck" for task in chosen),
    )
    is_finished = options.pull_request and data.landed and not (picked.tasks or busy)
    return RunData(
        picked=picked,
        tip=branch.tip,
        blocked_below=blocked_below,
        marked=step.put(branch.text.encode(), "marked"),
        only_marks=branch.has_only_marks,
        skipped_boxes=_notice(step.spec.list_path, tasks),
    ).verdict("finished" if is_finished else "success")


def _notice(path: str | None, tasks: TaskList) -> str:
    if not (path and tasks.skipped):
        return ""
    quoted = some((f'"{one_line(box.text, 60)}"' for box in tasks.skipped), 3)
    return f"Still open in {path}, and not read as a task: {quoted}. `greenloop tasks` says why."
