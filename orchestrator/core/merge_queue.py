"""The speculative merge queue of a run, as in Zuul.

Tasks land in the order in which they joined. Each is tested at once, on the tip plus the tasks ahead of it, so that the
tree it is tested on is the one that will land if they all pass. Such a test is a *trial*: the run answers the task's
request to land with a call to the tester, and the task asks again with the result. When a task fails its trial or
leaves, those behind it get new trials without it.

The queue only saves time. Whether a trial was of the tree that lands is for `build` and `may_land` to say.
"""

from orchestrator.core.commands import Command, Send
from orchestrator.core.endings import Call, Verdict
from orchestrator.core.events import Recalled, StepCompleted
from orchestrator.core.run_data import Change, Place, Trial
from orchestrator.core.session import RunState, Serving, Session, TaskState
from orchestrator.core.workflow.actions import TESTER, action_named


def join(run_state: RunState, serving: Serving, change: Change) -> RunState:
    """Puts a task at the back. One that is at the front keeps its place, and it and all behind it are tried again."""
    assert serving.request
    place = Place(session=serving.session, id=f"{serving.session}/{serving.request.token}", change=change)
    if any(each.session == place.session for each in run_state.queue):
        return run_state.but(queue=tuple(place if each.session == place.session else each for each in run_state.queue))
    return run_state.but(queue=(*run_state.queue, place))


def leave(run_state: RunState, session: str, landed: bool) -> RunState:
    """Takes a task out. If it has landed it is part of the tip, so the trials that built on it still hold."""
    gone = next((each.id for each in run_state.queue if each.session == session), None)
    if gone is None:
        return run_state
    rest = [each for each in run_state.queue if each.session != session]
    if landed:
        rest = [each.but(ahead=tuple(id for id in each.ahead if id != gone)) for each in rest]
    return run_state.but(queue=tuple(rest))


def is_waiting(run_state: RunState, session: str) -> bool:
    """True if the task is in the queue, and is not at the front with the result of its trial."""
    for position, place in enumerate(run_state.queue):
        if place.session == session:
            return position > 0 or _result(place, run_state.flights[session]) is None
    return False


def start_trials(run: Session, commands: list[Command]) -> Session:
    """Gives each task a trial on top of those ahead of it that have not failed, and recalls any other trial."""
    run_state = run.board
    if not (run_state and run_state.queue and run.context):
        return run
    flights, served = dict(run_state.flights), run_state.serving and run_state.serving.session
    places: list[Place] = []
    ahead: list[Place] = []
    for place in run_state.queue:
        task_state = flights.get(place.session)
        if task_state is None or not (place.session == served or _stays(task_state)):
            continue
        wanted = tuple(each.id for each in ahead)
        if place.trial and place.ahead != wanted:
            if task_state.request is None:
                commands.append(Send(place.session, Recalled(at=run.updated, call=place.trial)))
            place = place.but(trial="")
        result, request = _result(place, task_state), task_state.request
        if request and result is None and place.session != served and not run.paused:
            place = place.but(trial=f"trial-{run.version}-{request.token}", ahead=wanted)
            trial = Trial(tip=run.context.tip, ahead=tuple(each.change for each in ahead))
            call = Call(id=place.trial, agent=TESTER, action="verify", data=trial.model_dump(mode="json"))
            answer = StepCompleted(at=run.updated, token=request.token, step=request.step, ending=call)
            commands.append(Send(place.session, answer))
            flights[place.session] = task_state.but(request=None, answered=request.token)
        places.append(place)
        # A task that has failed keeps its place, as the fault may lie with one ahead of it.
        if result is None or result.outcome == "success":
            ahead.append(place)
    return run.but(board=run_state.but(queue=tuple(places), flights=flights))


def _stays(task_state: TaskState) -> bool:
    """False for a task that would hold up the others: it has ended, is held, or was paused by itself."""
    if task_state.request and not action_named(task_state.request.action).lands:
        return False
    return task_state.status in ("running", "paused") and not task_state.stalled


def _result(place: Place, task_state: TaskState) -> Verdict | None:
    returned = task_state.request and task_state.request.returned
    return returned[1] if returned and returned[0] == place.trial else None
