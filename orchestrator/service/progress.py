"""How far a run has come through its list."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from orchestrator.core import tasklist
from orchestrator.core.session import Session
from orchestrator.core.tasklist import Task, TaskList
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


def tally(listed: list[Row]) -> dict[str, int]:
    counts = Counter(row.status for row in listed)
    return {status: counts[status] for status in ORDER if counts[status]}


@lru_cache(64)
def _read(text: bytes) -> TaskList:
    return tasklist.read(text.decode())
