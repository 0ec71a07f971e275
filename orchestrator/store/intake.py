"""The intake stream, where other services leave jobs. An entry is deleted only with its rejection or its session's
start.

There is no consumer group: orchestrators read the same entries and one transaction wins, so a dead one holds none.
"""

from base64 import b64decode
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json, to_json

from orchestrator.core.errors import InputError
from orchestrator.core.jobs import LARGEST_JOB, Job, JobResult, check_size
from orchestrator.core.text import without_passwords
from orchestrator.store import keys, results
from orchestrator.store.connection import Store

SUBMIT_TASK = "greenloop.submit"
BATCH = 50
QUOTED_BYTES = 4000
MISPLACED_SECONDS = 7 * 86_400


@dataclass(frozen=True, slots=True)
class Arrival:
    """An entry of the intake stream, not yet validated."""

    id: str
    fields: dict[bytes, bytes]

    def document(self) -> Any:
        if b"job" in self.fields:
            check_size(len(self.fields[b"job"]))
            return _parse(self.fields[b"job"])
        if b"celery" in self.fields:
            # Celery escapes what is not ASCII, encodes the body in base64, and quotes it again in a header.
            check_size(len(self.fields[b"celery"]), most=5 * LARGEST_JOB)
            return _unwrap(_parse(self.fields[b"celery"]))
        raise InputError(f'The entry has no field "job". Add one with: XADD {keys.INTAKE} * job JSON')

    def quoted(self) -> str:
        """The job's text for the rejected stream. Passwords are redacted, as every producer can read that stream."""
        sent = self.fields.get(b"job", next(iter(self.fields.values())))
        if b"job" not in self.fields:
            # In Celery's base64, a password would not be found.
            with suppress(InputError, ValueError):
                sent = to_json(self.document())
        return without_passwords(sent[: 2 * QUOTED_BYTES].decode(errors="replace"))[:QUOTED_BYTES]


def read(store: Store, block_seconds: float) -> list[Arrival]:
    store.script("gather", [keys.INTAKE, keys.REJECTED, keys.MISPLACED, *keys.CELERY_INTAKE], BATCH, MISPLACED_SECONDS)
    found = store.redis.xread({keys.INTAKE: "0"}, BATCH, int(block_seconds * 1000))
    return [Arrival(id.decode(), fields) for id, fields in found[0][1]] if found else []


def dismiss(store: Store, arrival: Arrival, sender: Job, result: JobResult | None, *rejection: str) -> None:
    """Takes out a job that starts no session. Its reply queue gets `result`."""
    to = sender.reply
    queue, reply = (to.queue, results.reply(result, to, arrival.id)) if to and result else ("", "")
    store.script("dismiss", [keys.INTAKE, keys.REJECTED], arrival.id, queue, reply, *rejection)


def reject(store: Store, arrival: Arrival, reason: str, sender: Job) -> None:
    """Moves a job to the rejected stream, and tells its sender.

    `sender` is what could be read of its key and reply queue.
    """
    result = JobResult(session=None, key=sender.key, status="rejected", reason=reason)
    fields = ("reason", reason, "key", sender.key or "", "entry", arrival.id, "job", arrival.quoted())
    dismiss(store, arrival, sender, result, *fields)


def _parse(text: bytes | str) -> Any:
    try:
        return from_json(text, allow_inf_nan=False)
    except ValueError as error:
        raise InputError(f"The job is not JSON: {error}") from None


def _unwrap(message: Any) -> Any:
    """The job in a message of Celery's protocol 1 or 2."""
    try:
        if message["content-type"] != "application/json" or message["headers"].get("compression"):
            raise InputError("Send the job with Celery's JSON serializer, and no compression.")
        encoded = message["properties"].get("body_encoding") == "base64"
        body = _parse(b64decode(message["body"]) if encoded else message["body"])
        call = message["headers"] | {"args": body[0], "kwargs": body[1]} if "task" in message["headers"] else body
        task, arguments, job = call["task"], call.get("args"), call.get("kwargs")
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError("The message is not one that Celery's send_task writes.") from None
    if task != SUBMIT_TASK or arguments:
        raise InputError(f'Send a job as in: send_task("{SUBMIT_TASK}", kwargs=job, queue="{keys.CELERY_INTAKE[0]}")')
    if call.get("eta") or call.get("expires"):
        raise InputError("A job starts when it arrives. Send it with no eta, countdown or expires.")
    return job
