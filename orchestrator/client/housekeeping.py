"""The writes to the store that commands make outside any session: expiry, and a server's heartbeat."""

import threading

from orchestrator.store import expiry, presence
from orchestrator.store.connection import Store, logging_errors


def expire_runs(store: Store, keep_seconds: float) -> int:
    """Deletes every run that ended longer ago than that, with its tasks. Returns how many."""
    runs = 0
    while expired := expiry.expire(store, keep_seconds):
        runs += expired
    return runs


def send_heartbeats(store: Store, role: str, stop: threading.Event) -> None:
    """Announces this process until `stop` is set, so that `greenloop health ROLE` passes."""
    while not stop.is_set():
        with logging_errors("Sending a heartbeat"):
            presence.announce(store, [role])
        stop.wait(presence.PRESENCE_SECONDS / 3)
