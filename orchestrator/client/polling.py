"""Polling loops that block until sessions have ended or wait for a person."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from orchestrator.store import results, sessions
from orchestrator.store.connection import OUTAGES, Store
from orchestrator.views.watch import POLL_SECONDS, SessionEvent, Watcher


def watch(store: Store, id: str, timeout: float | None, check_engine: Callable[[], None]) -> Iterator[SessionEvent]:
    """Yields the events of a session and its tasks until it has settled."""
    watcher, deadline = None, time.monotonic() + (float("inf") if timeout is None else timeout)
    while True:
        with suppress(*OUTAGES):
            watcher = watcher or Watcher(store, id, 0)
            yield from watcher.poll()
            if watcher.settled:
                return
        if time.monotonic() > deadline:
            raise TimeoutError(f"{id} is still running after {timeout:g} s.")
        check_engine()
        time.sleep(POLL_SECONDS)


def wait_many(
    store: Store, ids: Iterable[str], timeout: float | None, check_engine: Callable[[], None]
) -> dict[str, str]:
    """The status of each job, once none of them is running."""
    deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
    statuses = dict.fromkeys(ids, "running")
    running, looked, position = set(statuses), -float("inf"), None
    while running:
        try:
            position = position or results.last_position(store)
            # A job that ends publishes a result. One that waits for a person does not, so statuses are polled too.
            if time.monotonic() - looked > 1:
                check_engine()
                news, looked = sessions.statuses(store, list(running)), time.monotonic()
            else:
                position, news = results.read_after(store, position, seconds=0.25)
        except OUTAGES:
            news = {}
            time.sleep(POLL_SECONDS)
        statuses |= {id: news[id] for id in running & news.keys()}
        running -= {id for id, status in news.items() if status != "running"}
        if running and time.monotonic() > deadline:
            raise TimeoutError(f"{len(running)} of the jobs are still running after {timeout:g} s.")
    return statuses
