"""Tells whoever submitted a job how it ended."""

from collections.abc import Iterator

from pydantic_core import from_json

from orchestrator.core.jobs import JobResult, result_of
from orchestrator.core.session import ReplyAddress, Session
from orchestrator.store import keys
from orchestrator.store.celery_message import task_message
from orchestrator.store.connection import Store

RESULT_TASK = "greenloop.result"


def announce(session: Session) -> Iterator[tuple[str, ...]]:
    """The writes that publish a job's result, for the transaction in which the job ends."""
    result = result_of(session)
    yield ("XADD", keys.RESULTS, "*", "result", result.model_dump_json())
    if to := session.spec.reply:
        yield ("reply", to.queue, reply(result, to, f"{session.id}-{session.version}"))


def trim(store: Store, keep_seconds: float) -> None:
    store.script("trim", [keys.RESULTS, keys.REJECTED], keep_seconds)


def reply(result: JobResult, to: ReplyAddress, id: str) -> str:
    if not to.celery:
        return result.model_dump_json()
    return task_message(RESULT_TASK, id, to.queue, result.model_dump())


def last_position(store: Store) -> bytes:
    last = store.redis.xrevrange(keys.RESULTS, count=1)
    return bytes(last[0][0]) if last else b"0"


def read_after(store: Store, position: bytes, seconds: float) -> tuple[bytes, dict[str, str]]:
    """The new position, and the status of each job that has ended since. Waits that long for the first."""
    found = store.redis.xread({keys.RESULTS: position}, count=1000, block=int(seconds * 1000))
    entries = found[0][1] if found else []
    ended = (from_json(fields[b"result"]) for _, fields in entries)
    return entries[-1][0] if entries else position, {each["session"]: each["status"] for each in ended}
