"""Claiming attempts: one request blocks until a queue has work, takes its messages, and leases what they name."""

import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import structlog
from redis.exceptions import NoScriptError

from orchestrator.store import keys, records
from orchestrator.store.attempt import Attempt, retry_outages
from orchestrator.store.connection import OUTAGES, DedicatedStore, Store

FreeSlots = Mapping[tuple[str, ...], int]
"""How many attempts a worker can take, for each group of agents that share their slots."""
log = structlog.get_logger()


class Claims:
    """A worker's source of attempts. Only one thread at a time may call `take`."""

    def __init__(self, store: Store, lease_seconds: float) -> None:
        self._store, self._line, self._lease = store, DedicatedStore(store), lease_seconds
        self._name, self._requests = secrets.token_hex(8), 0
        self._doorbell, self._wait = keys.doorbell(self._name), min(1, lease_seconds / 3)

    def take(self, room: FreeSlots) -> list[Attempt]:
        """Claims as many attempts as there are free slots. It waits up to a second for the first."""
        self._requests += 1
        mine = f"{self._name}.{self._requests}"
        dropped, *stored = self._ask(mine, room)
        if dropped:
            log.warning("Messages that are not steps were dropped", count=dropped)
        attempts = []
        for spec, state in zip(stored[::2], stored[1::2], strict=True):
            try:
                attempts.append(Attempt(self._store, records.load_session(spec, state), mine))
            except (ValueError, TypeError, AttributeError) as error:
                # It must not take the others with it. The message could quote what the session holds.
                log.error("A session cannot be read, so its step is left to its lease", error=type(error).__name__)
        return attempts

    def interrupt(self) -> None:
        """Ends the wait that is under way, or else the next."""
        with suppress(*OUTAGES):
            self._store.redis.pipeline().lpush(self._doorbell, 1).expire(self._doorbell, 5).execute()

    def _ask(self, mine: str, room: FreeSlots) -> Any:
        named = [keys.LEASES, *(key for agents in room for agent in agents for key in keys.of_agent(agent))]
        shares = ["" if place else str(most) for agents, most in room.items() for place in range(len(agents))]
        bells = (self._doorbell, *named[2::3])
        wait, asked = ("BLMPOP", str(self._wait), str(len(bells)), *bells, "RIGHT"), time.time()
        with suppress(NoScriptError, *OUTAGES):
            reply = self._line.script_after(wait, "claim", named, mine, self._lease, keys.SESSION, 0, *shares)
            # If this process was frozen while the reply waited for it, the attempts may be another's by now.
            if time.time() - asked < self._lease * 2 / 3:
                return reply
        return retry_outages(lambda: self._line.script("claim", named, mine, self._lease, keys.SESSION, 1, *shares))
