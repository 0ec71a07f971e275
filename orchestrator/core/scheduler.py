"""The scheduler of a run: starts a session for each task, and serves their requests one at a time."""

from orchestrator.core import merge_queue, transitions
from orchestrator.core.commands import Command, Send
from orchestrator.core.endings import Verdict
from orchestrator.core.events import Admitted, Cancelled, Configured, Reported, Started, Steered, StepCompleted
from orchestrator.core.run_data import Context, without_transient
from orchestrator.core.session import ADMIT, RunOptions, RunState, Serving, Session, Spec, TaskState
from orchestrator.core.tasklist.model import Task
from orchestrator.core.text import plural
from orchestrator.core.workflow.actions import Role

NOTES_KEPT = 12


def take_options(run: Session, options: RunOptions | None, keeps_cancelled: bool = False) -> Session:
    """Makes a run prepare again, with new options if there are any.

    A request that was being served is served again, which is idempotent.
    """
    assert run.board
    run_state = run.board.but(unprepared=True, unpicked=True, orders=options or run.board.orders)
    if options and not keeps_cancelled:
        served = run_state.serving.session if run_state.serving else None
        run_state = run_state.but(
            flights={id: f for id, f in run_state.flights.items() if f.status != "cancelled" or id == served}
        )
    run = run.but(board=run_state)
    return run if run.visit and (run.token or _is_at_move(run)) else _drop_visit(run)


def list_changed(run: Session) -> Session | None:
    return run.but(board=run.board.but(unpicked=True)) if run.board and not run.end else None


def take_report(run: Session, report: Reported) -> Session | None:
    """Records a task's state in its run. None if the report is out of date."""
    run_state = run.board
    if run_state is None:
        return None
    known = run_state.flights.get(report.session)
    # A task that has left the board comes back once for each retry, by whichever of its reports arrives first.
    returning = report.returns > run_state.returns.get(report.session, 0)
    if report.flight.version <= known.version if known else not returning:
        return None
    if returning:
        run_state = run_state.but(returns=run_state.returns | {report.session: report.returns})
    if run.end:
        run, run_state = run.but(end=None), run_state.but(unprepared=True)
    if report.notes and report.notes not in run_state.notes:
        run_state = run_state.but(notes=(*run_state.notes, report.notes)[-NOTES_KEPT:])
    task_state = report.flight.but(answered=known.answered if known else None)
    if task_state.request and task_state.request.token == task_state.answered:
        task_state = task_state.but(request=None)
    flights = run_state.flights | {report.session: task_state}
    return run.but(board=run_state.but(flights=flights, unpicked=run_state.unpicked or not is_busy(task_state)))


def is_busy(task_state: TaskState) -> bool:
    """True if the task holds one of the run's slots. A task that waits for a person does not."""
    if task_state.request and task_state.request.wants_slot:
        return False
    return task_state.status in ("running", "paused") or _halts_the_run(task_state)


def schedule(before: Session, run: Session, commands: list[Command]) -> Session:
    """The run's part of each decision: acts on finished steps and on cancels, and chooses its next step."""
    if run.end:
        return run
    if before.paused != run.paused and run.paused:
        _steer(run, commands)
    if run.visit is None:
        run = _take_results(run, commands)
    moving = _is_moving(run)
    run = _end_withdrawn(run, commands, moving)
    if run.cancelling and not moving:
        assert run.board
        commands += [_cancel(run, id, "Its run was cancelled.") for id in run.board.flights]
        return transitions.finish(_drop_visit(run.but(board=run.board.but(flights={}, queue=()))), "cancelled")
    run = merge_queue.start_trials(_admit(run, commands), commands)
    return run if run.visit else _choose(run.but(hold=None))


def _admit(run: Session, commands: list[Command]) -> Session:
    """Gives free slots to the tasks that are ready to go on, before any new task gets one."""
    run_state = run.board
    assert run_state
    served = run_state.serving and run_state.serving.request
    # The slot of a task that starts again is spoken for while its request is served.
    if served and served.restarts:
        return run
    for id, task_state in run_state.flights.items():
        if task_state.request and task_state.request.action == ADMIT and _has_room(run_state):
            commands.append(Send(id, Admitted(at=run.updated, token=task_state.request.token)))
            run_state = run_state.but(
                flights=run_state.flights | {id: task_state.but(request=None, answered=task_state.request.token)}
            )
    return run if run_state is run.board else run.but(board=run_state)


def _is_at_move(run: Session) -> bool:
    """Whether the run is at the step that moves the branch for a task. A move to catch up is for no task."""
    return bool(run.board and run.board.serving and run.step and run.step.does.moves_branch)


def _is_moving(run: Session) -> bool:
    """True if the branch may be moving for a task.

    A move cannot be taken back, so a cancel waits to learn how it went, unless only a person can find out.
    """
    visit = run.visit
    if visit is None or not _is_at_move(run):
        return False
    return bool(visit.token) or (visit.in_doubt and (run.hold is None or run.hold.kind == "backoff"))


def _take_results(run: Session, commands: list[Command]) -> Session:
    """Acts on what the run's own last steps returned."""
    assert run.board
    data, run_state = run.run_data, run.board
    context = data.context or run.context
    if context is None:
        return run
    context = context.but(tip=data.tip or context.tip, notes=run_state.notes, failing=data.failing)
    run = run.but(context=context)
    if data.context and not run_state.unprepared:
        _steer(run, commands)
        # They are being woken, and each will report what becomes of it.
        woken = {id: f.but(status="running", hold=None) for id, f in run_state.flights.items() if _will_wake(f)}
        run_state = run_state if run.paused else run_state.but(flights=run_state.flights | woken)
    # Beside `queued`, an answer is that of an earlier commit, which was overtaken and did not land.
    if run_state.serving and data.queued:
        run_state = merge_queue.join(run_state, run_state.serving, data.queued)
    elif run_state.serving and data.answer:
        run_state = _deliver(run, run_state, run_state.serving, data.answer, commands)
    if picked := data.picked:
        gone = [id for id in picked.gone if id in run_state.flights]
        commands += [_cancel(run, id, "It is no longer open in the list.") for id in gone]
        flights = {id: task_state for id, task_state in run_state.flights.items() if id not in gone}
        run_state = run_state.but(flights=flights, open=picked.open, stuck=picked.stuck)
        for task in picked.tasks:
            run_state = _start(run, run_state, task, commands)
    return _drop_visit(run.but(board=run_state))


def _deliver(run: Session, run_state: RunState, serving: Serving, answer: Verdict, commands: list[Command]) -> RunState:
    """Sends a task the answer to its request."""
    id, request = serving.session, serving.request
    task_state = run_state.flights[id]
    run_state = merge_queue.leave(run_state, id, landed=answer.outcome == "success")
    without = run_state.but(
        flights={other: each for other, each in run_state.flights.items() if other != id}, unpicked=True
    )
    if request is None:
        # A task that was retried while its mark was being made stays in flight.
        return without if task_state.status == "stuck" else run_state
    if answer.outcome == "gone":
        commands.append(_cancel(run, id, answer.note))
        return without
    if request.restarts:
        commands.append(Send(id, _steering(run).but(admits=True)))
        if run.overrides:
            commands.append(Send(id, Configured(at=run.overrides.at, curator=run.overrides.curator)))
    commands.append(Send(id, StepCompleted(at=run.updated, token=request.token, step=request.step, ending=answer)))
    if answer.outcome == "success" and not request.restarts:
        return without
    return run_state.but(flights=run_state.flights | {id: task_state.but(request=None, answered=request.token)})


def _start(run: Session, run_state: RunState, task: Task, commands: list[Command]) -> RunState:
    if run.paused or run.cancelling or run_state.unprepared or not _has_room(run_state):
        return run_state.but(unpicked=True)
    if any(task_state.task == task.key for task_state in run_state.flights.values()):
        return run_state.but(unpicked=True)
    id = f"{run.id}-{run_state.started + 1}"
    conflict = run.context.conflict if run.context else None
    resolver = run_state.orders.resolver if conflict and task.key == conflict.task(run.spec.branch).key else None
    spec = Spec(
        id=id,
        workflow=resolver or run_state.orders.workflow,
        title=task.text,
        input=run.spec.input,
        repo=run.spec.repo,
        branch=run.spec.branch,
        list_path=run.spec.list_path,
        outside=run.spec.outside,
        aside=run.spec.aside,
        task=task,
    )
    started = Started(
        at=run.updated, spec=spec, run=run.id, context=_for_tasks(run), overrides=run.overrides, engine=run.engine
    )
    commands.append(Send(id, started))
    return run_state.but(started=run_state.started + 1, flights=run_state.flights | {id: TaskState(task=task.key)})


def _end_withdrawn(run: Session, commands: list[Command], moving: bool) -> Session:
    """Ends the tasks that were cancelled while they waited for the run."""
    assert run.board
    served = run.board.serving.session if run.board.serving else None
    withdrawn = {
        id: task_state.but(request=None, answered=task_state.request.token, status="cancelled")
        for id, task_state in run.board.flights.items()
        if task_state.request and task_state.request.withdrawn and not (moving and id == served)
    }
    if not withdrawn:
        return run
    commands += [_cancel(run, id, "") for id in withdrawn]
    run = run.but(board=run.board.but(flights=run.board.flights | withdrawn, unpicked=True))
    return _drop_visit(run) if served in withdrawn else run


def _choose(run: Session) -> Session:
    """Enters the run's next step, leaves it waiting for its tasks, or ends it."""
    run_state = run.board
    assert run_state
    if run_state.unprepared:
        return _enter(run.but(board=run_state.but(unprepared=False)), "prepares")
    flights = run_state.flights.values()
    has_room = _has_room(run_state)
    for id, task_state in run_state.flights.items():
        if task_state.request and merge_queue.is_waiting(run_state, id):
            continue
        if task_state.status == "stuck" or (task_state.request and (has_room or not task_state.request.wants_slot)):
            serving = Serving(session=id, task=task_state.task, request=task_state.request)
            return _enter(run.but(board=run_state.but(serving=serving)), "serves")
    if run_state.unpicked and has_room:
        return _enter(run.but(board=run_state.but(unpicked=False)), "picks")
    if any(is_busy(task_state) and task_state.hold is None for task_state in flights):
        return run
    holds = [task_state.hold for task_state in flights if task_state.hold]
    if holds:
        return run.but(
            hold=min(holds, key=lambda hold: ("input", "budget", "task-budget", "person", "fault").index(hold.kind))
        )
    if run_state.stuck:
        note = f"{plural(run_state.stuck, 'task')} got stuck. See why: greenloop report {run.id}"
        return transitions.finish(run.but(note=note), "stuck")
    # Under a workflow that lands nothing, a task that is done stays open in the list.
    if run_state.open > sum(task_state.status == "done" for task_state in flights):
        return transitions.finish(run.but(note="Some tasks are still open."), "cancelled")
    return transitions.finish(run, "done")


def _enter(run: Session, role: Role) -> Session:
    return transitions.enter(run, run.spec.workflow.where(lambda action: action.role == role)[0])


def _drop_visit(run: Session) -> Session:
    assert run.board
    return run.but(visit=None, hold=None, data=without_transient(run.data), board=run.board.but(serving=None))


def _has_room(run_state: RunState) -> bool:
    flights = run_state.flights.values()
    return not any(map(_halts_the_run, flights)) and sum(map(is_busy, flights)) < run_state.orders.parallel


def _halts_the_run(task_state: TaskState) -> bool:
    """True if the task is held for a cause that would stop the next task too."""
    return task_state.hold is not None and task_state.hold.kind in ("budget", "input")


def _will_wake(task_state: TaskState) -> bool:
    return task_state.hold is not None and task_state.hold.kind != "person"


def _steer(run: Session, commands: list[Command]) -> None:
    assert run.board
    steered = _steering(run).but(admits=run.board.keeps_pauses)
    commands += [Send(id, steered) for id in run.board.flights]


def _steering(run: Session) -> Steered:
    return Steered(at=run.updated, version=run.version, paused=run.paused, context=_for_tasks(run))


def _for_tasks(run: Session) -> Context | None:
    assert run.board
    return run.context and run.context.but(side_by_side=run.board.orders.parallel > 1)


def _cancel(run: Session, id: str, reason: str) -> Send:
    return Send(id, Cancelled(at=run.updated, by_run=True, reason=reason))
