"""Decisions that a client makes and stores by itself, so that the answer, or the refusal, needs no orchestrator."""

from orchestrator.core.decide import decide
from orchestrator.core.events import Event, Paused, Started
from orchestrator.core.session import Session
from orchestrator.store import sessions
from orchestrator.store.connection import Store
from orchestrator.store.transaction import Change, transact


def decide_directly(store: Store, id: str, event: Event, text: str | None = None) -> Session:
    """Applies an event to a session, and tries again if another process changed it first.

    `text` is a run's new task list.
    """
    while True:
        before = sessions.load(store, id)
        # An ended run's last change is its end time. A pause only says how it is to be found if it comes back.
        event = event.but(at=before.updated if before.end and isinstance(event, Paused) else store.now())
        decision = decide(before, event)
        if transact(store, [Change(before, event, decision, blobs=_list_blob(text))])[0]:
            return decision.session


def first_change(event: Started, text: str | None, owns: tuple[str, str] | None) -> Change:
    """The change that starts a session. `text` is a run's task list."""
    return Change(None, event, decide(None, event), blobs=_list_blob(text), owns=owns)


def _list_blob(text: str | None) -> dict[str, bytes]:
    return {} if text is None else {sessions.LIST: text.encode()}
