"""What is known of a session at a glance, worked out from what is stored of it."""

from datetime import UTC, datetime
from typing import Any

from orchestrator.core.session import Session
from orchestrator.core.text import one_line
from orchestrator.store import sessions
from orchestrator.store.connection import Store

RESUMED_FROM = "resumed_from"
"""The input that every session started from chat has, and that names the session which it continues, if any."""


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
    parts = sessions.load_many(store, sessions.tasks_of(store, session.id)).values() if session.board else [session]
    said = " ".join(str(part.data.get("summary") or "") for part in parts) if session.status == "done" else ""
    return one_line(said, 500) or session.spec.title
