"""An attempt, as its worker holds it.

Every write checks the claim as a fencing token, so a lost attempt changes nothing.
"""

import os
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeVar

from pydantic_core import to_json

from orchestrator.core.endings import Ending
from orchestrator.core.events import StepCompleted
from orchestrator.core.session import Session
from orchestrator.store import keys, records, sessions
from orchestrator.store.connection import OUTAGES, Store
from orchestrator.store.crash_points import crash_point
from orchestrator.store.ledger import NANO, Cap, Contended, Cost, Reservation, Settlement, Spent

T = TypeVar("T")
Completion = tuple[tuple[str, str], tuple[str | bytes | int, ...]]
"""One attempt's keys and arguments for complete.lua."""


class Superseded(BaseException):
    """Raised once an attempt has been cancelled, handed back or given to another worker.

    It is no `Exception`, so that no error handler catches it.
    """


def retry_outages(command: Callable[[], T]) -> T:
    """Sends a command until Redis takes it, so that an outage loses nothing that has been paid for."""
    delay = 0.02
    while True:
        try:
            return command()
        except OUTAGES:
            time.sleep(delay)
            delay = min(2 * delay, 0.5)


class Attempt:
    """One claimed try at a step, with its blobs, its journal and its reservations of money."""

    def __init__(self, store: Store, session: Session, claim: str) -> None:
        agent = session.agent
        assert session.visit and session.visit.token and agent
        self.store, self.session, self.claim = store, session, claim
        self.visit, self.token, self.agent = session.visit, session.visit.token, agent
        self.stop = threading.Event()
        """Set once the attempt is known to be superseded, to end whatever it waits for."""
        self.paused = session.interrupted
        self.mask: Callable[[str], str] = str
        """Takes the secrets out of a tool's result, before it is journalled and so before a model sees it."""
        self.is_futile = False
        """Set if the step's agent failed in a way that another attempt would only repeat."""
        self._blobs: dict[str, bytes] = {}
        self._entries = self._paid = 0
        self._claimed = time.monotonic()

    def get(self, reference: str) -> bytes:
        """The content of a blob, which may be one that this attempt has yet to store."""
        id, _, name = reference.partition("/")
        if id == self.session.id and name in self._blobs:
            return self._blobs[name]
        return retry_outages(lambda: sessions.blob(self.store, reference))

    def put(self, content: bytes, name: str = "") -> str:
        """Adds a blob, to be stored when the attempt completes, and returns its reference.

        A `name` replaces the blob that had it before.
        """
        if not content:
            return ""
        name = name or records.digest(content)
        self._blobs[name] = content
        return f"{self.session.id}/{name}"

    def read_journal(self) -> list[dict[str, Any]]:
        """The entries that earlier attempts at this visit wrote. Call it before the first `write_journal`."""
        start = retry_outages(lambda: self.store.redis.hget(keys.session(self.session.id), self._journal_field))
        entries = retry_outages(lambda: sessions.journal(self.store, self.session.id, int(start))) if start else []
        self._entries = len(entries)
        return entries

    def read_draft(self) -> bytes:
        """The workspace's patch, as of the last journal entry that saved one."""
        return self.get(f"{self.session.id}/draft")

    def write_journal(
        self, entry: dict[str, Any], draft: bytes | None = None, settle: Settlement | None = None
    ) -> None:
        """Appends an entry, atomically with the workspace's patch and the settlement of a model call."""
        id = self.session.id
        ledgers = [cap.ledger for cap in settle.reservation.caps] if settle else []
        answer = self._script(
            "journal",
            [keys.session(id), keys.journal(id), keys.blobs(id), *ledgers],
            self.claim,
            self._journal_field,
            self._entries,
            to_json(entry | {"step": self.visit.step}),
            b"" if draft is None else records.pack(draft),
            settle.reservation.name if settle else "",
            to_json(settle.changes() if settle else {}),
        )
        if not answer:
            raise Superseded
        self._entries += 1
        self._paid += settle.paid if settle else 0
        self.paused = answer == 2

    def reserve(self, cost: Cost, caps: Sequence[Cap]) -> Reservation | Contended | Spent:
        """Reserves the most that a model call can cost, against every cap at once."""
        name = f"reserved:{secrets.token_hex(8)}"
        limits = [
            limit
            for cap in caps
            for limit in (-1 if cap.usd is None else int(cap.usd * NANO), -1 if cap.tokens is None else cap.tokens)
        ]
        named = [keys.session(self.session.id), *(cap.ledger for cap in caps)]
        match self._script("reserve", named, self.claim, name, cost.nanodollars, cost.tokens, *limits):
            case [b"reserved"]:
                crash_point("money-reserved")
                return Reservation(name, cost, caps, self.agent)
            case [b"contended"]:
                return Contended()
            case [b"spent", place, nanodollars, tokens]:
                return Spent(caps[place], Cost(nanodollars, tokens))
        raise Superseded

    def completion(self, ending: Ending) -> Completion:
        id = self.session.id
        event = StepCompleted(
            token=self.token,
            step=self.visit.step,
            ending=ending,
            seconds=round(time.monotonic() - self._claimed, 4),
            usd=self._paid / NANO,
            worker=_process(),
        ).model_dump_json(exclude={"at"})
        blobs = [part for name, content in list(self._blobs.items()) for part in (name, records.pack(content))]
        return (keys.session(id), keys.blobs(id)), (id, self.claim, event, len(blobs) // 2, *blobs)

    def check(self) -> None:
        if self.stop.is_set():
            raise Superseded

    @property
    def _journal_field(self) -> str:
        return f"journal:{self.visit.number}"

    def _script(self, name: str, named: list[str], *arguments: str | bytes | float) -> Any:
        return retry_outages(lambda: self.store.script(name, named, *arguments))


def complete(store: Store, completions: Sequence[Completion]) -> None:
    """Stores the endings of several attempts, with one group commit."""
    named = [keys.LEASES, keys.EVENTS, *(key for own, _ in completions for key in own)]
    retry_outages(lambda: store.script("complete", named, *(part for _, parts in completions for part in parts)))


def renew(store: Store, attempts: Sequence[Attempt], lease_seconds: float) -> None:
    """Extends the leases, and stops each attempt that is no longer this worker's."""
    named = [keys.LEASES, *(keys.session(attempt.session.id) for attempt in attempts)]
    claims = [part for attempt in attempts for part in (attempt.session.id, attempt.claim)]
    for attempt, held in zip(attempts, store.script("renew", named, lease_seconds, *claims), strict=True):
        if not held:
            attempt.stop.set()


@cache
def _process() -> str:
    return f"{os.getpid()}@{os.uname().nodename}"
