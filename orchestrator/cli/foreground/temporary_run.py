"""Runs that last only as long as their command."""

from collections.abc import Generator
from contextlib import suppress

from orchestrator.client.client import Client
from orchestrator.core.errors import InputError, Refused
from orchestrator.core.session import Session
from orchestrator.runs.request import RunRequest
from orchestrator.views.watch import SessionEvent


def run_temporarily(client: Client, request: RunRequest) -> Generator[SessionEvent]:
    """Yields a run's events, and cancels the run when the caller stops.

    Raises InputError if something stops the run itself.
    """
    with client.running(request) as watcher:
        try:
            yield from client.watch(watcher.root.id)
            refuse_if_held(client.session(watcher.root.id))
        finally:
            with suppress(Refused):
                client.cancel(watcher.root.id)


def refuse_if_held(session: Session) -> None:
    if session.hold and session.hold.kind != "person":
        raise InputError(session.hold.reason)
