"""Queries for stored sessions, with their histories, journals and blobs."""

import secrets
from collections.abc import Collection, Iterable
from typing import Any

from pydantic_core import from_json
from redis import ResponseError

from orchestrator.core.errors import InputError
from orchestrator.core.events import Event
from orchestrator.core.session import Session
from orchestrator.store import keys, records
from orchestrator.store.connection import OUTAGES, Store

LIST = "list"
"""The blob of a run that holds the user's own text of the list."""


def new_id() -> str:
    return secrets.token_hex(5)


def load_many(store: Store, ids: Iterable[str]) -> dict[str, Session]:
    ids = list(ids)
    stored = zip(ids, store.ask(*(("HMGET", keys.session(id), "spec", "state") for id in ids)), strict=True)
    return {id: records.load_session(spec, state) for id, (spec, state) in stored if spec}


def load_readable(store: Store, ids: Iterable[str]) -> tuple[dict[str, Session], set[str]]:
    """The sessions that can be read, and the ids of those that cannot, so that one damaged session does not stop the
    others.
    """
    ids = list(ids)
    try:
        return load_many(store, ids), set()
    except OUTAGES:
        raise
    except (ValueError, TypeError, ResponseError):
        if len(ids) == 1:
            return {}, set(ids)
    each = [load_readable(store, [id]) for id in ids]
    return {id: one for found, _ in each for id, one in found.items()}, {id for _, damaged in each for id in damaged}


def has_attempt(store: Store, id: str) -> bool:
    """True if an attempt is queued or running.

    If not, and the state still names one, its ending is waiting as an event.
    """
    return bool(store.redis.hexists(keys.session(id), "token"))


def is_claimed(store: Store, id: str) -> bool:
    """True if a worker has the session's attempt in hand."""
    return store.redis.zscore(keys.LEASES, id) is not None


def load(store: Store, id: str) -> Session:
    # A colon would name one of a session's other keys.
    spec, state = store.redis.hmget(keys.session(id), "spec", "state") if ":" not in id else (None, None)
    if spec is None or state is None:
        raise InputError(f'There is no session "{id}". `greenloop status` lists them.')
    return records.load_session(spec, state)


def history(store: Store, id: str, start: int = 0) -> list[Event]:
    return [records.load_event(event) for event in store.redis.lrange(keys.history(id), start, -1)]


def journal(store: Store, id: str, start: int = 0, last: int = -1) -> list[dict[str, Any]]:
    return [from_json(entry) for entry in store.redis.lrange(keys.journal(id), start, last)]


def journal_lengths(store: Store, ids: Collection[str]) -> dict[str, int]:
    return dict(zip(ids, store.ask(*(("LLEN", keys.journal(id)) for id in ids)), strict=True))


def has_journal(store: Store, id: str, visit: int) -> bool:
    return bool(store.redis.hexists(keys.session(id), f"journal:{visit}"))


def summaries(store: Store) -> list[dict[str, Any]]:
    listed: list[dict[str, Any]] = from_json(b"[" + b",".join(store.redis.hvals(keys.SUMMARIES)) + b"]")
    return sorted(listed, key=lambda summary: summary["created"])


def summaries_of(store: Store, ids: list[str]) -> list[dict[str, Any]]:
    return [from_json(each) for each in store.redis.hmget(keys.SUMMARIES, ids) if each] if ids else []


def statuses(store: Store, ids: list[str]) -> dict[str, str]:
    found = dict(zip(ids, store.redis.hmget(keys.SUMMARIES, ids), strict=True))
    if unknown := [id for id, summary in found.items() if summary is None]:
        raise InputError(f'There is no session "{unknown[0]}".')
    return {id: from_json(summary)["status"] for id, summary in found.items()}


def tasks_of(store: Store, run: str, start: int = 0) -> list[str]:
    return [id.decode() for id in store.redis.zrange(keys.tasks(run), start, -1)]


def owner(store: Store, name: str) -> str | None:
    found = store.redis.hget(keys.OWNERS, name)
    return found.decode() if found else None


def owned(store: Store, id: str) -> str | None:
    """The name that a session took when it started: its branch, its lock or its job's key."""
    found = store.redis.hget(keys.session(id), "owns")
    return found.decode() if found else None


def blob(store: Store, reference: str) -> bytes:
    """The content that `session/name` refers to. An empty reference is empty content."""
    if not reference:
        return b""
    id, _, name = reference.partition("/")
    stored = store.redis.hget(keys.blobs(id), name)
    if stored is None:
        raise LookupError(f"Redis no longer holds {reference}.")
    return records.unpack(stored)
