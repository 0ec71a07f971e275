"""The live view of a run: its state and its tasks' events, read by polling."""

from dataclasses import dataclass

from orchestrator.core.events import Event, LeaseLost, StepCompleted
from orchestrator.core.session import Session
from orchestrator.store import sessions
from orchestrator.store.connection import Store


@dataclass(frozen=True)
class SessionEvent:
    """An event, with its session as it was when the event was read."""

    session: Session
    event: Event


class Watcher:
    """Polls a session and its tasks for the events that happened at or after `since`."""

    def __init__(self, store: Store, id: str, since: float) -> None:
        self._store, self._since = store, since
        self.root = sessions.load(store, id)
        self.tasks: dict[str, Session] = {}
        """The run's tasks that have not ended."""
        self._read: dict[str, int] = {}
        self._listed = 0

    def poll(self) -> list[SessionEvent]:
        """The new events, oldest first. If an outage cuts the poll short, the next one gives them again."""
        store, id = self._store, self.root.id
        root = sessions.load(store, id)
        new = sessions.tasks_of(store, id, self._listed)
        in_flight = root.board.flights if root.board else {}
        current = sessions.load_many(store, dict.fromkeys([*self.tasks, *new, *in_flight]))
        session_events = []
        for session in (root, *current.values()):
            start = self._read.get(session.id, 0)
            if session.version > start and session.updated >= self._since:
                events = sessions.history(store, session.id, start)[: session.version - start]
                session_events += [SessionEvent(session, event) for event in events if event.at >= self._since]
        self.root, self._listed = root, self._listed + len(new)
        self._read |= {session.id: session.version for session in (root, *current.values())}
        self.tasks = {id: session for id, session in current.items() if not session.end}
        self._current = current
        return sorted(session_events, key=lambda session_event: session_event.event.at)

    @property
    def settled(self) -> bool:
        """True once nothing more will happen without a person, and the run knows each task's latest status."""
        if self.root.status == "running":
            return waits_on_a_held_run(self._store, self.root)
        # To leave now would stop the embedded worker, and throw away a reply that is being paid for.
        if self.root.paused and any(each.at_work for each in (self.root, *self.tasks.values())):
            return False
        if self.root.board is None or (self.root.visit and self.root.hold):
            return True
        agreed = all(
            id in self._current and self._current[id].status == f.status for id, f in self.root.board.flights.items()
        )
        # A run that is held up has no slot for a task that asks for one.
        asking = {id for id, task_state in self.root.board.flights.items() if task_state.request}
        return (agreed or self.root.paused) and all(
            task.status != "running" or self.root.paused or task.id in asking for task in self.tasks.values()
        )


def waits_on_a_held_run(store: Store, task: Session) -> bool:
    """True if the task asks for a slot that it will not get, as its run waits for budget or for a person."""
    if not (task.run and task.visit and task.hold and task.hold.kind == "slot"):
        return False
    run = sessions.load(store, task.run)
    task_state = run.board.flights.get(task.id) if run.board else None
    unanswered = bool(task_state and task_state.request and task_state.request.token == task.visit.alarm)
    return unanswered and run.status in ("waiting", "failed")


def describe_event(event: Event) -> tuple[str, str] | None:
    """A step's name and how it ended, or None for an event that is of no interest to a person."""
    if isinstance(event, LeaseLost):
        return "worker", "It was lost; the step goes on elsewhere."
    if not isinstance(event, StepCompleted):
        return None
    ending = event.ending
    if ending.kind == "verdict":
        return event.step, ending.note or ending.outcome
    return (event.step, ending.reason) if ending.kind != "call" and ending.reason else None


POLL_SECONDS = 0.05
