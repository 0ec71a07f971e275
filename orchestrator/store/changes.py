"""The change feed: a capped stream with one entry for each transaction. It has ids, names and figures, and nobody's
text.

Live events, metrics, webhooks and traces are all read from it, so none of them costs a step anything more.
"""

from typing import NamedTuple

from pydantic_core import from_json, to_json

from orchestrator.core.attempts import dispatched_at, outcome_of
from orchestrator.core.events import Event, StepCompleted
from orchestrator.core.session import Session
from orchestrator.store import keys
from orchestrator.store.connection import Store

KEPT = 20_000
BEGINNING = "0-0"


class EndedAttempt(NamedTuple):
    """The attempt that a transaction ended."""

    token: str
    step: str
    agent: str
    outcome: str
    seconds: float | None
    usd: float
    worker: str


class FeedEntry(NamedTuple):
    """One change to one session."""

    id: str
    session: str
    run: str | None
    workflow: str
    created: float
    version: int
    kind: str
    at: float
    status: str
    changed: bool
    """True if the session has only now come to this status, or waits anew."""
    step: str | None
    attempt: EndedAttempt | None

    @property
    def stored_at(self) -> float:
        return position(self.id)[0] / 1000

    @property
    def ended(self) -> bool:
        return self.changed and self.status in ("done", "stuck", "cancelled")

    @property
    def waited(self) -> float | None:
        """How long the attempt was queued."""
        if self.attempt is None or self.attempt.seconds is None:
            return None
        return max(0, self.at - self.attempt.seconds - dispatched_at(self.attempt.token))


def write(before: Session | None, event: Event, session: Session) -> tuple[str, ...]:
    """The Redis command that adds a change to the feed."""
    attempt = None
    if before and (visit := before.visit) and visit.token and visit.token != session.token:
        cost = (event.seconds, event.usd, event.worker) if isinstance(event, StepCompleted) else (None, 0, "")
        attempt = (visit.token, visit.step, before.agent, outcome_of(event), *cost)
    status, spec = session.status, session.spec
    changed = before is None or before.status != status or (status == "waiting" and before.visits != session.visits)
    step = session.visit.step if session.visit else None
    whose = (spec.id, session.run, spec.workflow.name, session.created, session.version)
    entry = to_json((*whose, event.kind, event.at, status, changed, step, attempt)).decode()
    return ("XADD", keys.FEED, "MAXLEN", "~", str(KEPT), "*", "e", entry)


def read(store: Store, after: str, block_seconds: float | None = None, most: int = 2000) -> list[FeedEntry]:
    found = store.redis.xread({keys.FEED: after}, most, block_seconds and int(block_seconds * 1000))
    return [_entry(id, fields[b"e"]) for id, fields in found[0][1]] if found else []


def tip(store: Store) -> str:
    """The id of the feed's last entry."""
    last = store.redis.xrevrange(keys.FEED, count=1)
    return str(last[0][0].decode()) if last else BEGINNING


def reaches(store: Store, id: str) -> bool:
    """True if the feed still has every entry after `id`."""
    first, length = store.redis.pipeline().xrange(keys.FEED, count=1).xlen(keys.FEED).execute()
    return bool(length < KEPT or position(first[0][0].decode()) <= position(id))


def position(id: str) -> tuple[int, int]:
    milliseconds, _, sequence = id.partition("-")
    return int(milliseconds), int(sequence)


def _entry(id: bytes, stored: bytes) -> FeedEntry:
    *fields, attempt = from_json(stored)
    return FeedEntry._make((id.decode(), *fields, attempt and EndedAttempt(*attempt)))
