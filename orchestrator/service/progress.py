"""How far a run has come through its list."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from orchestrator.core import tasklist
from orchestrator.core.session import Session
from orchestrator.core.tasklist import SkippedBox, Task, TaskList
from orchestrator.store import sessions
from orchestrator.store.connection import Store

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
