"""What is known of a session at a glance, worked out from what is stored of it."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from orchestrator.core.session import Session
from orchestrator.core.text import one_line
from orchestrator.store import sessions
from orchestrator.store.connection import Store

RESUMED_FROM = "resumed_from"
"""The input that every session started from chat has, and that names the session which it continues, if any."""
LONGEST_SUMMARY, READ_AT_ONCE = 500, 50


def metadata(store: Store, session: Session) -> dict[str, Any]:
    resumed_from = session.spec.input.get(RESUMED_FROM)
    ended = datetime.fromtimestamp(session.updated, UTC).isoformat(timespec="seconds")
    return {
        "session_id": session.id,
        "status": session.status,
        "summary": summary(store, session),
        "completed_at": ended if session.over else None,
        "is_resumed": bool(resumed_from),
        "resumed_from": resumed_from,
        "duration_secs": round((session.updated if session.over else store.now()) - session.created, 3),
    }


def summary(store: Store, session: Session) -> str:
    """What its agents said of their work. Until that is done, what was asked for."""
    said = ""
    for part in _parts(store, session) if session.status == "done" else ():
        said = " ".join(f"{said} {part.data.get('summary') or ''}".split())
        if len(said) > LONGEST_SUMMARY:
            break
    return one_line(said, LONGEST_SUMMARY) or session.spec.title


def _parts(store: Store, session: Session) -> Iterator[Session]:
    if session.board is None:
        yield session
        return
    ids = sessions.tasks_of(store, session.id)
    for at in range(0, len(ids), READ_AT_ONCE):
        yield from sessions.load_many(store, ids[at : at + READ_AT_ONCE]).values()
