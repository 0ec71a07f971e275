"""Tells whoever submitted a job how it ended."""

from collections.abc import Iterator

from pydantic_core import to_json

from orchestrator.core.jobs import JobResult, result_of
from orchestrator.core.session import Reply, Session
from orchestrator.store import keys
from orchestrator.store.envelope import task_message

RESULT_TASK = "greenloop.result"
RESULTS_KEPT = 100_000


def announce(session: Session) -> Iterator[tuple[str, ...]]:
    """The writes for the commit in which the job ends."""
    result = result_of(session)
    yield ("XADD", keys.RESULTS, "MAXLEN", "~", str(RESULTS_KEPT), "*", "result", result.model_dump_json())
    if to := session.spec.reply:
        yield ("reply", to.queue, reply(result, to, f"{session.id}-{session.version}"))


def reply(result: JobResult, to: Reply, id: str) -> str:
    if not to.celery:
        return result.model_dump_json()
    return to_json(task_message(RESULT_TASK, id, to.queue, [], result.model_dump())).decode()
