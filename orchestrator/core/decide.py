"""The state machine of a session: `decide` is the one function that changes one."""

from collections.abc import Iterable
from typing import assert_never

from orchestrator.core import scheduler, transitions
from orchestrator.core.commands import Announce, Command, Decision, Dispatch, Revoke, Send, SetAlarm
from orchestrator.core.endings import Call, Ending, Fault, Snooze, Verdict
from orchestrator.core.errors import Refused
from orchestrator.core.events import (
    Admitted,
    AlarmRang,
    Answered,
    Assigned,
    Cancelled,
    Configured,
    Event,
    Interposed,
    LeaseLost,
    ListChanged,
    Paused,
    Recalled,
    Reported,
    Resumed,
    Retried,
    Started,
    Steered,
    StepCompleted,
    TakenOver,
)
from orchestrator.core.proposals import AutonomyLevel, ProposalDecision
from orchestrator.core.session import (
    ADMIT,
    Assignment,
    Hold,
    Overrides,
    RunState,
    Session,
    Status,
    TaskRequest,
    TaskState,
)
from orchestrator.core.work import Work
from orchestrator.core.workflow.actions import PERSON, RUN

FAULT_RETRIES = 5


def decide(session: Session | None, event: Event) -> Decision:
    """The session after the event, and what to do about it.

    An event that is late or repeated gives back the very session that came in. A request that the session's state
    does not allow raises `Refused`.
    """
    if session is None:
        if not isinstance(event, Started):
            raise Refused("There is no such session.")
        before = Session(spec=event.spec, created=event.at)
    elif isinstance(event, Started):
        return Decision(session)
    else:
        before = session
    commands: list[Command] = []
    # An ended session's last change is its end time.
    now = before.updated if before.end and isinstance(event, Configured | Assigned) else event.at
    after = _apply(before.but(version=before.version + 1, updated=now), event, commands)
    if after is None:
        return Decision(before)
    if after.board:
        after = scheduler.schedule(before, after, commands)
    elif before.status not in ("running", "paused") and _needs_slot(before, after):
        after = _await_slot(after)
    after = _launch(transitions.set_time_limit(transitions.take_interposed(after), commands), commands)
    status = _status(after)
    if status != after.status:
        after = after.but(status=status)
    if before.agent and before.token and before.token != after.token and not isinstance(event, StepCompleted):
        commands.insert(0, Revoke(before.agent))
    if after.run:
        commands += _report(before, after, after.run, event)
    elif after.over and after.status != before.status and not after.spec.aside:
        commands.append(Announce())
    return Decision(after, tuple(commands))


def replay(history: Iterable[Event]) -> Session | None:
    """Rebuilds a session's state from its events."""
    session = None
    for event in history:
        session = decide(session, event).session
    return session


def report_of(task: Session) -> Reported:
    """The event with which a task tells its run how it stands."""
    task_state = _task_state(task).but(version=task.version)
    notes = task.data.get("notes", "")
    return Reported(at=task.updated, session=task.id, flight=task_state, notes=notes, returns=task.returns)


def _apply(session: Session, event: Event, commands: list[Command]) -> Session | None:
    """The session after the event, or None if the event is late or repeated and changes nothing."""
    match event:
        case StepCompleted():
            return _complete(session, event.ending, commands) if event.token == session.token else None
        case Started():
            run_state = RunState(orders=event.orders, notes=event.notes) if event.orders else None
            session = session.but(run=event.run, context=event.context, board=run_state, overrides=event.overrides)
            if event.engine:
                session = session.but(assignment=Assignment(engine=event.engine, at=event.at))
            return session if run_state else transitions.enter(session, session.spec.workflow.start)
        case LeaseLost():
            lost = Fault(reason="Its worker was lost.")
            return _complete(session, lost, commands) if event.token == session.token else None
        case AlarmRang() if session.proposal:
            return transitions.time_out(session, event.alarm)
        case AlarmRang():
            return _wake(session) if session.visit and session.visit.alarm == event.alarm else None
        case Answered():
            return _answer(session, event)
        case Interposed():
            return transitions.interpose(session, event.call)
        case Configured():
            return _configure(session, event, commands)
        case Assigned():
            return _assign(session, event, commands)
        case Admitted():
            if session.visit and session.visit.alarm == event.token:
                return session.but(hold=None, visit=session.visit.but(alarm=None))
            return None
        case Recalled():
            visit = session.visit
            if visit and visit.call and visit.call.id == event.call:
                return session.but(visit=visit.but(call=None, token=None))
            return None
        case Paused():
            return _pause(session, event)
        case Resumed():
            if session.end:
                raise Refused(f"{session.id} has ended ({session.end}), so there is nothing to resume.")
            session = _wake(session.but(paused=False, paused_itself=False, command_ended=False))
            if session.proposal and session.overrides:
                return transitions.open_gate(session)
            if session.board is None:
                return session
            session = session.but(board=session.board.but(keeps_pauses=event.keeps_pauses))
            return scheduler.take_options(session, event.orders, event.keeps_cancelled)
        case Steered():
            return _steer(session, event)
        case Retried():
            return _retry(session, event)
        case Cancelled():
            return _cancel(session, event)
        case TakenOver():
            return _take_over(session, event)
        case ListChanged():
            return scheduler.list_changed(session)
        case Reported():
            return scheduler.take_report(session, event)
        case _:
            assert_never(event)


def _complete(session: Session, ending: Ending, commands: list[Command]) -> Session:
    """Applies the ending of the attempt under way."""
    visit = session.visit
    assert visit
    if session.cancelling and not session.board:
        # The cancel came too late only if the run's answer ends the task.
        answered = transitions.advance(session, visit.step, ending) if isinstance(ending, Verdict) else session
        return answered if answered.end == "done" else transitions.finish(session, "cancelled")
    if isinstance(ending, Verdict) and visit.call is None:
        return transitions.advance(session, visit.step, ending)
    cut_short = isinstance(ending, Fault) or (isinstance(ending, Snooze) and ending.why == "shutdown")
    visit = visit.but(token=None, in_doubt=visit.in_doubt or cut_short)
    match ending:
        case Verdict():
            assert visit.call
            return session.but(visit=visit.but(call=None, returned=(visit.call.id, ending), faults=0))
        case Call():
            return session.but(visit=visit.but(call=ending, faults=0))
        case Fault(final=True):
            return session.but(visit=visit, hold=Hold(kind="input", reason=ending.reason))
        case Fault() if visit.faults >= FAULT_RETRIES:
            reason = f"The step {visit.step} failed {visit.faults + 1} times. {ending.reason}"
            return session.but(visit=visit, hold=Hold(kind="fault", reason=reason))
        case Fault():
            session = session.but(visit=visit.but(faults=visit.faults + 1))
            return _sleep(session, Hold(kind="backoff", reason=ending.reason), (2**visit.faults - 1) / 2, commands)
        case Snooze():
            if ending.question:
                return transitions.ask(session.but(visit=visit), *ending.question)
            if ending.why == "pause" or ending.why == "shutdown":
                return session.but(visit=visit)
            hold = Hold(kind=ending.why, reason=ending.reason, shortfall=ending.shortfall)
            return _sleep(session.but(visit=visit), hold, ending.seconds, commands)
        case _:
            assert_never(ending)


def _sleep(session: Session, hold: Hold, seconds: float | None, commands: list[Command]) -> Session:
    """Holds the session for some seconds or, with None, until it is woken."""
    assert session.visit
    if seconds is None:
        return session.but(hold=hold)
    if seconds <= 0:
        return session
    alarm = _new_token(session)
    commands.append(SetAlarm(alarm, session.updated + seconds))
    return session.but(hold=hold, visit=session.visit.but(alarm=alarm))


def _wake(session: Session) -> Session:
    """Lifts any hold that waits for no answer. The step finds out for itself whether the cause has gone."""
    if session.visit is None or session.hold is None or session.hold.kind in ("person", "slot"):
        return session
    failed = session.hold.kind in ("fault", "input")
    visit = session.visit.but(faults=0) if failed else session.visit
    return session.but(hold=None, visit=visit.but(alarm=None))


def _needs_slot(before: Session, after: Session) -> bool:
    """True if a task that had given up its slot is about to go on. A restart asks for a slot by itself."""
    if not after.run or after.hold or after.step is None:
        return False
    return not after.step.does.restarts and not (before.run == after.run and scheduler.is_busy(_task_state(before)))


def _await_slot(session: Session) -> Session:
    assert session.visit
    hold = Hold(kind="slot", reason="It goes on when its run has a slot for it.")
    return session.but(hold=hold, visit=session.visit.but(alarm=_new_token(session)))


def _pause(session: Session, event: Paused) -> Session | None:
    # A run that has ended comes back when one of its tasks is retried, and is then to be found paused.
    if session.end and not session.board:
        return None
    # A person's pause outranks the end of a command, whichever comes first.
    if session.paused_itself and (event.command_ended or not session.command_ended):
        return None
    return session.but(paused=True, paused_itself=True, command_ended=event.command_ended)


def _configure(session: Session, event: Configured, commands: list[Command]) -> Session | None:
    had = session.overrides or Overrides(curator={})
    curator = had.curator | event.curator
    # What is stuck or cancelled comes back with a retry, and is then to be found configured.
    if session.end == "done" or event.at < had.at or curator == had.curator:
        return None
    session = session.but(overrides=Overrides(curator=curator, at=event.at, unknown_to=session.token))
    if session.board:
        commands += [Send(id, event.but(curator=curator)) for id in session.board.flights]
    return transitions.open_gate(session, may_act=not session.paused) if session.proposal else session


def _assign(session: Session, event: Assigned, commands: list[Command]) -> Session | None:
    had = session.assignment or Assignment(engine="")
    if event.at < had.at or (event.at, event.engine) == (had.at, had.engine):
        return None
    if event.engine == had.engine:
        # The time is kept, so that an older assignment that arrives after this one is known to be late.
        return session.but(assignment=had.but(at=event.at))
    if session.board:
        commands += [Send(id, event) for id in session.board.flights]
    moved = Assignment(engine=event.engine, at=event.at, previous=had.engine, unknown_to=session.token)
    return session.but(assignment=moved)


def _answer(session: Session, event: Answered) -> Session:
    if session.proposal is None or session.proposal.id != event.proposal:
        raise Refused(f"{event.proposal} is not open: it has been answered, or its session has moved on.")
    if session.proposal.level is AutonomyLevel.MANUAL and event.response.decision is not ProposalDecision.REJECTED:
        raise Refused(f"Autonomy is manual, so the next move is yours: greenloop retry {session.id}")
    if session.proposal.expires and event.at >= session.proposal.expires:
        raise Refused(f"{event.proposal} has timed out, which rejects it.")
    return transitions.answer(session, event.response, event.by)


def _steer(session: Session, event: Steered) -> Session | None:
    if session.end or event.version <= session.steered:
        return None
    # Resuming a run resumes all of its tasks. Giving one of them its turn again does not.
    itself = session.paused_itself and (event.admits or event.paused)
    paused = event.paused or itself
    session = session.but(steered=event.version, paused=paused, paused_itself=itself, context=event.context)
    if paused:
        return session
    return transitions.open_gate(session) if session.proposal else _wake(session)


def _retry(session: Session, event: Retried) -> Session:
    if session.status in ("done", "running", "paused"):
        raise Refused(f"{session.id} is {session.status}. Only what is stuck, failed, cancelled or waiting is retried.")
    session = session.but(returns=session.returns + 1)
    if event.advice:
        session = session.but(data=session.data | Work(advice=event.advice).output())
    if event.run != session.run:
        session = session.but(run=event.run, steered=0, paused=False, paused_itself=False)
    if session.proposal:
        return transitions.answer_by_retry(session, event.advice, event.by)
    if session.board:
        return scheduler.take_options(_wake(session.but(end=None)), None)
    if session.visit:
        return _wake(session)
    workflow = session.spec.workflow
    first = next(iter(workflow.where(lambda action: action.restarts)), workflow.start)
    return transitions.enter(session.but(end=None, counters={}), first)


def _cancel(session: Session, event: Cancelled) -> Session | None:
    if session.end:
        if event.by_run:
            return None
        raise Refused(f"{session.id} has already ended ({session.end}).")
    session = session.but(note=event.reason or "It was cancelled.")
    # The run may be moving the branch for it this very moment, and only the run knows.
    if session.board or (session.agent == RUN and session.token and not event.by_run):
        return session.but(cancelling=True)
    return transitions.finish(session, "cancelled")


def _take_over(session: Session, event: TakenOver) -> Session | None:
    if session.status not in ("stuck", "waiting", "failed"):
        return _cancel(session, Cancelled(reason="Its owner's fix has landed."))
    data = session.data | Work(commit=event.commit, joined=event.joined).output()
    return transitions.finish(session.but(data=data, note="It was finished by hand."), "done")


def _launch(session: Session, commands: list[Command]) -> Session:
    """Gives the step a fresh attempt if it is ready for one."""
    visit, agent = session.visit, session.agent
    if visit is None or agent is None or visit.token or session.hold or agent == PERSON:
        return session
    if session.halted and agent != RUN:
        return session
    token = _new_token(session)
    if agent != RUN:
        commands.append(Dispatch(agent, visit.step, token))
    return session.but(visit=visit.but(token=token))


def _new_token(session: Session) -> str:
    """A fencing token: a unique name for an attempt or an alarm, by which a late event is told from a current one."""
    # The time keeps it unique even where Redis has lost its last second, and with it a version.
    return f"{session.version}-{int(session.updated * 1000):x}"


def _status(session: Session) -> Status:
    if session.end:
        return session.end
    if session.hold and not session.hold.passes:
        return "failed" if session.hold.kind in ("input", "fault") else "waiting"
    return "paused" if session.paused else "running"


def _report(before: Session, after: Session, to: str, event: Event) -> list[Command]:
    if _task_state(after) == _task_state(before) and not isinstance(event, Retried | Steered):
        return []
    return [Send(to, report_of(after))]


def _task_state(session: Session) -> TaskState:
    """What a task's run needs to know of it."""
    assert session.spec.task
    request = None
    if session.visit and session.visit.token and session.step and session.agent == RUN:
        request = TaskRequest(
            token=session.visit.token,
            step=session.visit.step,
            action=session.step.action,
            data=session.data,
            reviewers=session.spec.workflow.reviewers,
            withdrawn=session.cancelling,
            returned=session.visit.returned,
        )
    elif session.visit and session.visit.alarm and session.hold and session.hold.kind == "slot":
        request = TaskRequest(token=session.visit.alarm, step=session.visit.step, action=ADMIT, data={})
    hold = session.hold if session.status in ("waiting", "failed") else None
    stalled = session.paused_itself and request is None
    return TaskState(task=session.spec.task.key, status=session.status, hold=hold, request=request, stalled=stalled)
