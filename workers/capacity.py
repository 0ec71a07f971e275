"""How many steps of each sort a worker runs at once. Model steps wait, while test runs burn cores."""

import threading
from collections.abc import Callable, Iterable

from orchestrator.store import keys

_TESTER, _GIT = keys.queue("tester"), keys.queue("git")
GIT_SLOTS = 4
LARGEST_BATCH = 500
"""Of attempts that are claimed or completed in one script."""


class Capacity:
    def __init__(self, waiting_steps: int, test_runs: int) -> None:
        self._free = {"": waiting_steps, _TESTER: test_runs, _GIT: GIT_SLOTS}
        self.total = sum(self._free.values())
        self._lock = threading.Lock()
        self._passed_over: set[str] = set()
        self._polling = False
        self.closed = False
        self.wake: Callable[[bool], None] = lambda polling: None
        """Makes the worker ask for messages again. It is told whether a request for them is under way."""

    def offer(self, queues: Iterable[str]) -> tuple[list[str], int]:
        """The queues that have room, and the number of messages that any one of them has room for."""
        with self._lock:
            free = {queue: 0 if self.closed else self._free[self._sort(queue)] for queue in queues}
            self._passed_over = {self._sort(queue) for queue, room in free.items() if room <= 0}
            offered = [queue for queue, room in free.items() if room > 0]
            self._polling = bool(offered)
            return offered, min([LARGEST_BATCH, *(free[queue] for queue in offered)])

    def take(self, queue: str) -> None:
        with self._lock:
            self._free[self._sort(queue)] -= 1

    def release(self, queue: str) -> None:
        with self._lock:
            sort = self._sort(queue)
            self._free[sort] += 1
            was_full, polling = sort in self._passed_over, self._polling
            self._passed_over.discard(sort)
        if was_full:
            self.wake(polling)

    def _sort(self, queue: str) -> str:
        return queue if queue in self._free else ""
