"""Pages of sessions, newest first, at a cost that does not grow with their number.

Each session is in one index, by its status and by whether it is a run's task, so only a change of status writes.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, get_args

from pydantic_core import from_json

from orchestrator.core.session import Session, Status
from orchestrator.store import keys
from orchestrator.store.connection import Store

Kind = Literal["run", "task"]
KINDS: tuple[Kind, ...] = get_args(Kind)
STATUSES: tuple[Status, ...] = get_args(Status)
INDEXES = [keys.index(kind, status) for kind in KINDS for status in STATUSES]
CURSOR = r"^[0-9]{1,12}\.[0-9]{1,20}~[A-Za-z0-9_-]{1,80}$"
MOST_SEARCHED, MOST_SEARCHED_FOR_WORDS, SEARCHED_AT_ONCE = 3000, 30_000, 1000
SEARCHED_FIELDS = ("title", "id", "repo", "workflow", "key", "reason")
Place = tuple[float, bytes]


def writes(before: Session | None, session: Session) -> Iterator[tuple[str, ...]]:
    if before is None or before.status != session.status:
        kind = "task" if session.run else "run"
        if before:
            yield ("ZREM", keys.index(kind, before.status), session.id)
        yield ("ZADD", keys.index(kind, session.status), repr(session.created), session.id)


def counts(store: Store) -> dict[tuple[Kind, Status], int]:
    pipeline = store.redis.pipeline()
    for index in INDEXES:
        pipeline.zcard(index)
    return dict(zip(((kind, status) for kind in KINDS for status in STATUSES), pipeline.execute(), strict=True))


def ids(store: Store, kind: Kind, status: Status) -> list[str]:
    return [id.decode() for id in store.redis.zrange(keys.index(kind, status), 0, -1)]


def page(
    store: Store,
    limit: int,
    statuses: Sequence[Status] = (),
    kind: Kind | None = None,
    having: Mapping[str, str] = {},
    cursor: str | None = None,
    words: Sequence[str] = (),
) -> tuple[list[dict[str, Any]], str | None]:
    """A page of summaries, and the cursor of the next.

    Each has the values of `having`, and all of `words` in any case. A search is bounded, so its page may be short.
    """
    indexes = [keys.index(each, status) for each in ([kind] if kind else KINDS) for status in {*statuses} or STATUSES]
    created, _, id = (cursor or "inf~").partition("~")
    last: Place = (float(created), id.encode())
    found: list[dict[str, Any]] = []
    size = SEARCHED_AT_ONCE if having or words else limit + 1
    for _ in range((MOST_SEARCHED_FOR_WORDS if words else MOST_SEARCHED) // SEARCHED_AT_ONCE):
        places = _older(store, indexes, last, size)
        stored = store.redis.hmget(keys.SUMMARIES, [id for _, id in places]) if places else []
        for place, text in zip(places, stored, strict=True):
            if text and having.items() <= (summary := from_json(text)).items() and _has(summary, words):
                if len(found) == limit:
                    return found, _cursor(last)
                found.append(summary)
            last = place
        if len(places) < size:
            return found, None
    return found, _cursor(last)


def _has(summary: Mapping[str, Any], words: Sequence[str]) -> bool:
    text = " ".join(summary.get(name) or "" for name in SEARCHED_FIELDS).casefold() if words else ""
    return all(word.casefold() in text for word in words)


def _older(store: Store, indexes: list[str], than: Place, most: int) -> list[Place]:
    pipeline, score = store.redis.pipeline(), repr(than[0])
    for index in indexes:
        # The tasks that one decision starts share their time.
        pipeline.zrangebyscore(index, score, score, withscores=True)
        pipeline.zrevrangebyscore(index, f"({score}", "-inf", 0, most, withscores=True)
    places = ((created, id) for each in pipeline.execute() for id, created in each)
    return sorted((place for place in places if place < than), reverse=True)[:most]


def _cursor(place: Place) -> str:
    return f"{place[0]!r}~{place[1].decode()}"
