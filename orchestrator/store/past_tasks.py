"""What each repository's last tasks cost and how long they took. It outlasts their sessions, for estimates."""

from collections.abc import Iterator

from pydantic_core import from_json

from orchestrator.core.estimate import PastTask, method_of
from orchestrator.core.session import Session
from orchestrator.store import keys, records
from orchestrator.store.connection import Store
from orchestrator.store.ledger import NANO

KEPT, KEPT_SECONDS = 200, 2 * 365 * 86_400
REPLAYED_FROM = "replayed_from"
"""The input of a run in a temporary repository: the user's own, whose record its tasks join."""


def writes(before: Session | None, session: Session) -> Iterator[tuple[str, ...]]:
    """The writes that record a task, for the transaction in which it ends, and that keep count of its waiting."""
    spec = session.spec
    if not (before and session.run and spec.repo and session.context):
        return
    if before.status != "running" and (waited := int(1000 * (session.updated - before.updated))) > 0:
        yield ("HINCRBY", keys.ledger(session.id), "idle_ms", str(waited))
    if session.end not in ("done", "stuck") or before.end or not spec.workflow.lands:
        return
    work = session.work
    task = PastTask(
        session=session.id,
        seconds=session.updated - session.created,
        method=method_of(spec.workflow, session.context.settings, session.context.usual_model),
        boxes=(1 + len(work.joined)) if work.commit else 1 - len(work.subtasks) * (session.end == "done"),
    )
    repo = _name(spec.repo if spec.outside else spec.input.get(REPLAYED_FROM, spec.repo))
    read_from = keys.ledger(session.id), keys.suite_seconds(_name(spec.repo))
    yield (
        "cost",
        keys.past_tasks(repo),
        *read_from,
        task.model_dump_json(exclude_unset=True),
        str(KEPT),
        str(KEPT_SECONDS),
    )


def read(store: Store, repo: str) -> list[PastTask]:
    """The tasks that asked a model, newest first. One that ended again after a retry counts once, with its total."""
    found: dict[str, PastTask] = {}
    for paid, idle_ms, suite, fields in map(from_json, store.redis.lrange(keys.past_tasks(_name(repo)), 0, -1)):
        task = PastTask.model_validate(fields | {"usd": paid / NANO, "suite_seconds": suite})
        found.setdefault(task.session, task.but(seconds=max(task.seconds - idle_ms / 1000, 0)))
    return list(found.values())


def note_suite(store: Store, repo: str, seconds: float) -> None:
    """Records how long the repository's whole suite has just taken."""
    store.redis.set(keys.suite_seconds(_name(repo)), f"{seconds:.2f}", ex=KEPT_SECONDS)


def suite_seconds(store: Store, repo: str) -> float | None:
    stored = store.redis.get(keys.suite_seconds(_name(repo)))
    return float(stored) if stored else None


def _name(repo: object) -> str:
    return records.digest(str(repo).encode(errors="replace"))
