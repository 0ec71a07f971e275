"""The change feed: one entry for each change of a session. Event streams, metrics, traces and webhooks read it."""

from typing import Any

from orchestrator.core.session import Session
from orchestrator.core.text import one_line
from orchestrator.store import ledger, sessions
from orchestrator.store.changes import EndedAttempt, FeedEntry, position, reaches, read, tip
from orchestrator.store.connection import Store
from orchestrator.store.secret_formats import without_keys
from orchestrator.views.session import needs_a_person, why

__all__ = ["EndedAttempt", "FeedEntry", "event_view", "notifications", "position", "reaches", "read", "tip"]


def event_view(entry: FeedEntry) -> dict[str, Any]:
    """An entry as `/v1/events` sends it."""
    return {
        "session": entry.session,
        "run": entry.run,
        "version": entry.version,
        "kind": entry.kind,
        "at": entry.at,
        "status": entry.status,
        "step": entry.step,
        "outcome": entry.attempt and entry.attempt.outcome,
    }


def notifications(store: Store, entries: list[FeedEntry]) -> list[dict[str, Any]]:
    """The news for a person in these entries: each run or job that ended, and each session that needs them."""
    notable = [e for e in entries if (e.ended and not e.run) or (e.changed and e.status in ("waiting", "failed"))]
    found = sessions.load_readable(store, {entry.session for entry in notable})[0]
    return [
        _notification(store, entry, session)
        for entry in notable
        # Nobody is called to a question that has been answered since.
        if (session := found.get(entry.session))
        and not session.spec.aside
        and (entry.ended or (needs_a_person(session) and session.status == entry.status))
    ]


def _notification(store: Store, entry: FeedEntry, session: Session) -> dict[str, Any]:
    reason = "" if entry.status == "done" else one_line(without_keys(why(session)), 600)
    return {
        "id": f"{session.id}:{entry.version}",
        "event": "ended" if entry.ended else "needs-person",
        "at": entry.at,
        "session": session.id,
        "run": session.run,
        "key": session.spec.key,
        "status": entry.status,
        "title": one_line(without_keys(session.spec.title)),
        "reason": reason or None,
        "proposal": session.proposal.id if session.proposal else None,
        "branch": session.spec.branch,
        "usd": ledger.usage(store, session.id)["usd"],
    }
