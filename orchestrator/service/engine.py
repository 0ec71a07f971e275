"""The orchestrator: reads events, decides, commits. It keeps no state that Redis does not have."""

import secrets
import threading
import time

import structlog

from orchestrator.core.decide import decide
from orchestrator.core.errors import Refused
from orchestrator.core.session import Session
from orchestrator.store import records, sessions, timers
from orchestrator.store.commit import Change, commit
from orchestrator.store.connection import OUTAGES, Store
from orchestrator.store.environment import Environment
from orchestrator.store.stream import Entry, Stream

SWEEP_SECONDS = 0.1
DELIVERIES = 3
REMEMBERED = 5000
log = structlog.get_logger()


class Orchestrator:
    def __init__(self, store: Store, environment: Environment) -> None:
        self._store, self._environment = store, environment
        self._stream = Stream(store, secrets.token_hex(8))
        self._stream.create()
        self._known: dict[str, Session] = {}
        """Sessions as last seen. The commit checks the version, so a stale one costs a second try and nothing else."""
        self._delivered: dict[str, int] = {}
        self._patience = min(environment.lease_seconds / 3, 5)

    def serve(self, stop: threading.Event) -> None:
        swept = tidied = back_at = -float("inf")
        lease = self._environment.lease_seconds
        while not stop.is_set():
            try:
                now = time.monotonic()
                if now - swept > SWEEP_SECONDS:
                    # Workers could not renew while Redis was away, so they get the time to do it now.
                    back_at = now if now - swept > lease / 3 else back_at
                    timers.sweep(self._store, leeway=float(10**9) if now - back_at < lease / 3 else 0)
                    swept = now
                if now - tidied > self._patience:
                    self._tidy()
                    tidied = now
                self._apply(self._stream.read(SWEEP_SECONDS))
            except OUTAGES as error:
                log.warning("Redis is away", error=str(error))
                stop.wait(0.25)

    def drain(self) -> None:
        """Applies the events that wait, and those that they cause."""
        while entries := self._stream.read(None):
            self._apply(entries)

    def recover(self) -> None:
        """Does at once what the timers would do, for a caller who knows that no other process is left."""
        while self._apply(self._stream.take_over(0)):
            pass
        timers.sweep(self._store, leeway=-float(10**9))
        self.drain()
        timers.republish(self._store, timers.delivered(self._store))

    def _tidy(self) -> None:
        timers.announce(self._store, [timers.ORCHESTRATOR])
        self._stream.create()
        self._apply(self._stream.take_over(self._patience))
        # A message that had left its queue a whole round ago, and is still unclaimed, is lost.
        timers.republish(self._store, self._delivered)
        self._delivered = timers.delivered(self._store)
        timers.expire(self._store, self._environment.keep_days * 86400)
        self._stream.forget_idle_consumers(3600)

    def _apply(self, entries: list[Entry]) -> bool:
        found = bool(entries)
        while entries:
            changes = self._decide(entries)
            committed = commit(self._store, [change for _, change in changes]) if changes else []
            entries = []
            for (entry, change), ok in zip(changes, committed, strict=True):
                self._known.pop(entry.session, None)
                if ok and not change.decision.session.end:
                    self._known[entry.session] = change.decision.session
                elif not ok and self._stream.deliveries(entry):
                    entries.append(entry)
            while len(self._known) > REMEMBERED:
                del self._known[next(iter(self._known))]
        return found

    def _decide(self, entries: list[Entry]) -> list[tuple[Entry, Change]]:
        ids = {entry.session for entry in entries}
        current = {id: self._known[id] for id in ids if id in self._known}
        unreadable = self._load(ids - current.keys(), current)
        changes = []
        for entry in entries:
            before = current.get(entry.session)
            try:
                if entry.session in unreadable:
                    raise Refused("Its session cannot be read.")
                event = records.load_event(entry.event)
                decision = decide(before, event)
            except Exception as error:
                # It stays pending and comes again, as it may only have overtaken its session's start.
                self._known.pop(entry.session, None)
                if self._stream.deliveries(entry) >= DELIVERIES:
                    log.exception("An event is set aside", session=entry.session)
                    self._stream.set_aside(entry, f"{type(error).__name__}: {error}")
                continue
            current[entry.session] = decision.session
            changes.append((entry, Change(before, event, decision, entry.id)))
        return changes

    def _load(self, ids: set[str], into: dict[str, Session]) -> set[str]:
        """Returns the ids that could not be read, so that one damaged session does not stop the others."""
        try:
            into |= sessions.load_many(self._store, ids) if ids else {}
        except OUTAGES:
            raise
        except Exception:
            return ids if len(ids) == 1 else {bad for id in ids for bad in self._load({id}, into)}
        return set()
