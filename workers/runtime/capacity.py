"""A worker's slots, in three pools: for test runs, which use cores; for git; and for steps that mostly wait for a
model.
"""

import threading
import time
from collections.abc import Callable, Sequence

from orchestrator.core.workflow.actions import GIT, TESTER
from orchestrator.store.claims import FreeSlots

GIT_SLOTS = 4
LARGEST_BATCH = 500
"""The most attempts that one script claims for a pool, or completes."""


class Capacity:
    def __init__(self, waiting_steps: int, test_runs: int) -> None:
        self._free = {"": waiting_steps, TESTER: test_runs, GIT: GIT_SLOTS}
        self.total = sum(self._free.values())
        self._lock = threading.Lock()
        self._changed = threading.Condition(self._lock)
        self._passed_over: set[str] = set()
        self._served: dict[str, float] = {}
        self.closed = False
        self.wake: Callable[[], None] = lambda: None
        """Called when a pool that the last offer left out has a free slot again."""

    def offer(self, agents: Sequence[str]) -> FreeSlots:
        """The free slots for these agents.

        It waits until there is one. Within a pool, the longest unserved agent comes first.
        """
        pools: dict[str, tuple[str, ...]] = {}
        for agent in sorted(agents, key=lambda agent: self._served.get(agent, 0)):
            pool = self._pool_of(agent)
            pools[pool] = (*pools.get(pool, ()), agent)
        with self._lock:
            self._passed_over = set()
            while self.closed or not any(self._free[pool] > 0 for pool in pools):
                self._changed.wait()
            self._passed_over = {pool for pool in pools if self._free[pool] <= 0}
            return {pools[pool]: min(self._free[pool], LARGEST_BATCH) for pool in pools.keys() - self._passed_over}

    def take(self, agent: str) -> None:
        self._served[agent] = time.monotonic()
        with self._lock:
            self._free[self._pool_of(agent)] -= 1

    def release(self, agent: str) -> None:
        pool = self._pool_of(agent)
        with self._lock:
            self._free[pool] += 1
            if self._free[pool] == 1:
                self._changed.notify()
            was_passed_over = pool in self._passed_over
            self._passed_over.discard(pool)
        if was_passed_over:
            self.wake()

    def _pool_of(self, agent: str) -> str:
        return agent if agent in self._free else ""
