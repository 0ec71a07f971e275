"""The account of a run: what landed, what did not, and why."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from orchestrator.core import tasklist
from orchestrator.core.session import Session
from orchestrator.core.tasklist import SkippedBox, Task, TaskList
from orchestrator.core.work import Work
from orchestrator.store import ledger, sessions
from orchestrator.store.connection import Store

TaskStatus = Literal["done", "stuck", "waiting", "blocked", "open"]
ALL_DONE, STUCK, BAD_INPUT, WAITING, INTERRUPTED = 0, 1, 2, 3, 130


@dataclass(frozen=True)
class TaskReport:
    text: str
    status: TaskStatus
    session: Session | None = None

    @property
    def commit(self) -> str | None:
        return self.session.data.get("commit") if self.session and self.status == "done" else None

    @property
    def no_red(self) -> str:
        """The kind of a task that landed with no failing test first."""
        return str(self.session.data.get("no_red", "")) if self.session and self.commit else ""

    @property
    def was_split(self) -> bool:
        return self.session is not None and _was_split(self.session)


@dataclass(frozen=True)
class RunReport:
    run: Session
    tasks: list[TaskReport]
    stuck_before: list[str]
    """Tasks that were marked as stuck before this run."""
    usage: dict[str, Any]
    untaken: int = 0
    """How many open tasks of the list are not among `tasks`."""
    skipped: tuple[SkippedBox, ...] = ()
    """The open boxes of the list that are not read as tasks."""

    @property
    def warnings(self) -> list[str]:
        return [f"line {box.line}: {box.why}" for box in self.skipped]

    @property
    def problem(self) -> str | None:
        """What stopped the whole run, for a person to put right."""
        hold = self.run.hold
        return hold.reason if hold and (hold.kind == "input" or (hold.kind == "fault" and self.run.visit)) else None

    @property
    def tokens(self) -> int:
        return sum(self.usage[kind] for kind in ledger.TOKEN_KINDS)

    @property
    def lost_usd(self) -> float:
        """The most that lost replies may have cost, unless that rounds to no cent."""
        return round(float(self.usage["unconfirmed_usd"]), 2)

    @property
    def exit_status(self) -> int:
        if self.run.hold and self.run.hold.kind == "input":
            return BAD_INPUT
        if self.run.status == "done":
            return ALL_DONE
        if self.run.over or self.stuck_before or any(task.status == "stuck" for task in self.tasks):
            return STUCK
        return WAITING

    def document(self) -> dict[str, Any]:
        tasks = [
            {
                "text": task.text,
                "status": task.status,
                "session": task.session and task.session.id,
                "commit": task.commit,
            }
            | ({"no_red": task.no_red} if task.no_red else {})
            for task in self.tasks
        ]
        known: dict[str, Any] = {"session": self.run.id, "status": self.run.status, "branch": self.run.spec.branch}
        known |= {"warnings": self.warnings} if self.skipped else {}
        return known | {"tasks": tasks, "usage": self.usage} | ({"error": self.problem} if self.problem else {})


def report_run(store: Store, id: str) -> RunReport:
    run = sessions.load(store, id)
    taken = sessions.load_many(store, sessions.tasks_of(store, id)).values()
    latest = {session.spec.task.key: session for session in taken if session.spec.task}
    marked = sessions.blob(store, run.data.get("marked", "")).decode()
    listed = tasklist.read(marked) if marked else None
    for session in [each for each in latest.values() if each.status == "done"]:
        # One that was given subtasks meanwhile is not ticked.
        joined = [task.key for task in Work.model_validate(session.data).joined]
        latest |= {key: session for key in joined if listed and listed.state_of(key) == "done"}
    tasks = [TaskReport(key.text, _status(session, listed), session) for key, session in latest.items()]
    stuck_before: list[str] = []
    untaken = 0
    if listed and run.board:
        parked = [flight.task for flight in run.board.flights.values() if flight.status != "running"]
        blocked = [task for task in listed.blocked(parked) if task.key not in latest]
        tasks += [TaskReport(task.text, "blocked") for task in blocked]
        untaken = sum(task.key not in latest for task in listed.open) - len(blocked)
        stuck = [task for task in listed.tasks if task.state == "stuck" and task.key not in latest]
        stuck_before = [task.text for task in stuck] if run.board.stuck else []
    return RunReport(run, tasks, stuck_before, ledger.usage(store, id), untaken, skipped_boxes(store, run))


def _was_split(session: Session) -> bool:
    return session.status == "done" and bool(session.data.get("subtasks")) and not session.data.get("commit")


def _status(session: Session, listed: TaskList | None) -> TaskStatus:
    assert session.spec.task
    if _was_split(session):
        return (listed.state_of(session.spec.task.key) if listed else None) or "open"
    if session.status == "done" or session.status == "stuck" or session.status == "waiting":
        return session.status
    return "stuck" if session.hold and session.hold.kind == "fault" else "open"


ORDER = ("done", "running", "waiting", "paused", "failed", "stuck", "blocked", "open")


@dataclass(frozen=True)
class Row:
    task: Task
    status: str


def rows(store: Store, run: Session) -> list[Row]:
    """Every task of the list. Only the branch's own list says "done", so that it is never said too soon."""
    marked = sessions.blob(store, run.data.get("marked", ""))
    if not marked or run.board is None:
        return []
    listed, flights = _read(marked), run.board.flights.values()
    parked = [flight.task for flight in flights if flight.status != "running"]
    live: dict[object, str] = {task.key: "blocked" for task in listed.blocked(parked)}
    live |= {flight.task: flight.status for flight in flights if flight.status in ORDER[1:] and not run.end}
    return [Row(task, "done" if task.state == "done" else live.get(task.key, task.state)) for task in listed.tasks]


def skipped_boxes(store: Store, run: Session) -> tuple[SkippedBox, ...]:
    """The open boxes of the list that are no task, at their lines in the user's file, which may lack the subtasks."""
    marked = sessions.blob(store, run.data.get("marked", "")) if run.spec.list_path else b""
    if not (skipped := _read(marked).skipped if marked else ()):
        return ()
    own = sessions.blob(store, f"{run.id}/{sessions.LIST}") if run.board and run.board.orders.sends_list else marked
    lines: dict[str, list[int]] = {}
    for box in reversed(_read(own).skipped):
        lines.setdefault(box.text, []).append(box.line)
    return tuple(box.but(line=lines[box.text].pop()) if lines.get(box.text) else box for box in skipped)


def tally(listed: list[Row]) -> dict[str, int]:
    counts = Counter(row.status for row in listed)
    return {status: counts[status] for status in ORDER if counts[status]}


@lru_cache(64)
def _read(text: bytes) -> TaskList:
    return tasklist.read(text.decode())
