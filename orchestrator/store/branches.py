"""Indexes of what became of a branch's tasks outside their own run: later readings of the list, and drops."""

from collections.abc import Iterator

from orchestrator.core.events import Event
from orchestrator.core.session import Session, Spec
from orchestrator.store import keys, records, sessions
from orchestrator.store.connection import Store


def branch_name(repo: str, branch: str) -> str:
    """The name under which the store records the run that has a branch."""
    return f"branch {_digest(repo, branch)}"


def writes(before: Session | None, event: Event, session: Session) -> Iterator[tuple[str, ...]]:
    ending = event.ending if session.board and session.spec.list_path and event.kind == "step-completed" else None
    if ending and ending.kind == "verdict" and "marked" in ending.output:
        yield ("ZADD", _readers(session.spec), repr(session.updated), session.id)
    task = session.spec.task
    if task and task.amends and session.end == "done" and not (before and before.end) and session.work.is_drop:
        yield ("ZADD", keys.DROPS, repr(session.updated), session.id)


def indexes(run: Session) -> list[str]:
    """The sorted sets that may name the run or its tasks."""
    return [keys.DROPS, _readers(run.spec)]


def last_reader(store: Store, spec: Spec) -> str | None:
    """The run that was the last to read the list on this branch. Format 2 recorded only the one that has the branch."""
    found = store.redis.zrange(_readers(spec), -1, -1)
    return found[0].decode() if found else owner(store, spec)


def owner(store: Store, spec: Spec) -> str | None:
    return sessions.owner(store, branch_name(spec.repo, spec.branch)) if spec.repo and spec.branch else None


def run_on(store: Store, repo: str, branch: str) -> Session | None:
    """The run that has the branch, or had it last."""
    id = sessions.owner(store, branch_name(repo, branch))
    return sessions.load_many(store, [id]).get(id) if id else None


def drops(store: Store) -> list[str]:
    """The sessions that have taken back a task, on any branch."""
    return [id.decode() for id in store.redis.zrange(keys.DROPS, 0, -1)]


def _readers(spec: Spec) -> str:
    return keys.readers(_digest(spec.repo, spec.branch))


def _digest(repo: str | None, branch: str | None) -> str:
    return records.digest(f"{repo} {branch}".encode())
