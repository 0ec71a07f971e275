"""The orchestrator's event loop: reads events, decides, and stores each decision.

It keeps no state that Redis lacks.
"""

import secrets
import threading
import time

import structlog
from pydantic import ValidationError

from orchestrator.core.decide import decide
from orchestrator.core.endings import Fault
from orchestrator.core.errors import Refused
from orchestrator.core.events import StepCompleted
from orchestrator.core.session import Session
from orchestrator.core.text import one_line
from orchestrator.core.workflow.actions import RUN
from orchestrator.store import expiry, presence, records, sessions, timers
from orchestrator.store.connection import OUTAGES, DedicatedStore, Store, logging_errors
from orchestrator.store.crash_points import crash_point
from orchestrator.store.environment import Environment
from orchestrator.store.events import Stream, StreamEntry
from orchestrator.store.transaction import Change, transact

SWEEP_SECONDS = 0.1
DELIVERIES = 3
REMEMBERED = 5000
log = structlog.get_logger()


class Orchestrator:
    def __init__(self, store: Store, environment: Environment) -> None:
        self._store, self._environment = DedicatedStore(store), environment
        self._stream = Stream(self._store, secrets.token_hex(8))
        self._known: dict[str, Session] = {}
        """A cache of sessions.

        The transaction checks the version, so a stale one costs a second try and nothing else.
        """
        self._known_since = 0.0
        self._delivered: dict[str, int] = {}
        self._swept = self._back = 0.0
        self._expiring = False
        self._patience = min(environment.lease_seconds / 3, 5)

    def serve(self, stop: threading.Event) -> None:
        swept = housekept = -float("inf")
        while not stop.is_set():
            try:
                now = time.monotonic()
                if now - swept > SWEEP_SECONDS:
                    swept = now
                    with logging_errors("Sweeping the timers"):
                        self._sweep()
                if now - housekept > self._patience:
                    housekept = now
                    with logging_errors("Housekeeping"):
                        self._housekeeping()
                self._apply(self._stream.read(SWEEP_SECONDS))
            except OUTAGES as error:
                log.warning("Redis is away", error=str(error))
                stop.wait(0.25)
            except Exception:
                log.exception("The orchestrator met an error, and goes on")
                stop.wait(1)

    def drain(self) -> None:
        """Applies the events that wait, and those that they cause."""
        self._stream.create()
        while entries := self._stream.read(None):
            self._apply(entries)

    def recover(self) -> None:
        """Does at once what the timers would do, for a caller who knows that no other process is left."""
        self._stream.create()
        self._take_over(0)
        timers.sweep(self._store, lapsed_by=float("inf"))
        self.drain()
        timers.republish(self._store, timers.delivered(self._store))

    def _sweep(self) -> None:
        """Rings due alarms and ends lapsed leases.

        Workers cannot renew while Redis is away, so after any gap they get the time to do it. Leases are judged by the
        time of the sweep before, as this very one may be what was held up.
        """
        grace = self._environment.lease_seconds / 3
        now = timers.sweep(self._store, lapsed_by=self._swept if self._swept > self._back + grace else 0)
        if now - self._swept > grace:
            self._back = now
        self._swept = now
        # A batch in each sweep until none is left, so that sessions go as fast as they come and no event waits long.
        if self._expiring:
            self._expiring = False
            self._expiring = bool(expiry.expire(self._store, self._environment.keep_days * 86400))

    def _take_over(self, idle_seconds: float) -> None:
        while entries := self._stream.take_over(idle_seconds):
            self._apply(entries)

    def _housekeeping(self) -> None:
        presence.announce(self._store, [presence.ORCHESTRATOR])
        # Early, as it makes room in a Redis that is full and would refuse what follows.
        self._expiring = True
        self._stream.create()
        with logging_errors("Taking over events"):
            self._take_over(self._patience)
        with logging_errors("Publishing lost messages"):
            # A message that had left its queue a whole round ago, and is still unclaimed, is lost.
            timers.republish(self._store, self._delivered)
        self._delivered = timers.delivered(self._store)
        self._stream.forget_idle_consumers(3600)

    def _apply(self, entries: list[StreamEntry]) -> None:
        """Decides a batch of events, and stores them with one group commit. One that loses a race is decided again."""
        while entries:
            crash_point("event-read")
            try:
                changes = self._decide(entries)
                committed = transact(self._store, [change for _, change in changes]) if changes else []
            except OUTAGES:
                raise
            except Exception as error:
                self._isolate(entries, error)
                return
            crash_point("decision-committed")
            entries = []
            for (entry, change), ok in zip(changes, committed, strict=True):
                self._known.pop(entry.session, None)
                if ok and not change.decision.session.end:
                    self._known[entry.session] = change.decision.session
                elif not ok and self._stream.deliveries(entry):
                    entries.append(entry)
            while len(self._known) > REMEMBERED:
                del self._known[next(iter(self._known))]

    def _isolate(self, entries: list[StreamEntry], error: Exception) -> None:
        """Applies a batch that failed entry by entry, so that only the one at fault is held back."""
        self._known.clear()
        if len(entries) > 1:
            for entry in entries:
                self._apply([entry])
            return
        (entry,) = entries
        log.warning("An event could not be stored", session=entry.session, reason=_reason(error))
        session = sessions.load_readable(self._store, [entry.session])[0].get(entry.session)
        self._failed(entry, session, error)

    def _decide(self, entries: list[StreamEntry]) -> list[tuple[StreamEntry, Change]]:
        # A failover may have lost the last transactions, and the same version may since name another state.
        if self._known_since != self._store.opened:
            self._known, self._known_since = {}, self._store.opened
        ids = {entry.session for entry in entries}
        current = {id: self._known[id] for id in ids if id in self._known}
        loaded, unreadable = sessions.load_readable(self._store, ids - current.keys())
        current |= loaded
        changes = []
        for entry in entries:
            before = current.get(entry.session)
            try:
                if entry.session in unreadable:
                    raise Refused("Its session cannot be read.")
                event = records.load_event(entry.event)
                decision = decide(before, event)
            except Exception as error:
                self._failed(entry, before, error)
                continue
            current[entry.session] = decision.session
            changes.append((entry, Change(before, event, decision, entry)))
        return changes

    def _failed(self, entry: StreamEntry, session: Session | None, error: Exception) -> None:
        """Handles an event that could not be applied.

        The entry stays pending and comes again, as it may only have overtaken its session's start. After `DELIVERIES`
        tries it goes to the dead-letter stream.
        """
        self._known.pop(entry.session, None)
        if self._stream.deliveries(entry) < DELIVERIES:
            return
        reason = _reason(error)
        log.error("An event is set aside", session=entry.session, reason=reason)
        instead = None
        # If it was the ending of an attempt, nothing else would ever come for that session.
        if session and session.visit and session.token and session.agent != RUN:
            fault = Fault(reason=f"Its result was set aside. {reason}")
            ended = StepCompleted(at=self._store.now(), token=session.token, step=session.visit.step, ending=fault)
            instead = None if sessions.has_attempt(self._store, session.id) else ended
        self._stream.set_aside(entry, reason, instead)


def _reason(error: Exception) -> str:
    said = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
    # The error may quote the very text that could not be stored.
    return one_line(f"{type(error).__name__}: {said}", 500).encode(errors="replace").decode()
