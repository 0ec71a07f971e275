"""Celery's threads pool, whose threads fetch their own tasks."""

import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from celery.concurrency.base import BasePool, apply_target

PATIENCE_SECONDS = 0.005
"""How long the fetching may be left before another thread takes it over. It is Python's own switch interval."""


class Threads(BasePool):
    """A leader/followers thread pool: an idle thread fetches, and runs the first task itself, so no step waits for a
    wake-up.

    It wakes another for the tasks that it leaves, unless one is on its way already, and another takes over the fetching
    if it is not soon back. So a slow task does not hold up others, while quick ones share a thread and do not fight
    over the interpreter.
    """

    signal_safe = False

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._tasks: deque[tuple[Any, ...]] = deque()
        self._asleep: list[threading.Lock] = []
        self._lock, self._waking, self._fetching = threading.Lock(), False, False
        self._no_fetcher = threading.Event()

    def feed_from(self, fetch: Callable[[], None]) -> None:
        """Starts the pool. `fetch` waits for tasks and gives them to Celery, which applies them here."""
        self._fetch = fetch
        threading.Thread(target=self._watch, daemon=True).start()

    def on_apply(
        self,
        target: Callable[..., Any],
        args: Any = None,
        kwargs: Any = None,
        callback: Any = None,
        accept_callback: Any = None,
        **_: Any,
    ) -> None:
        self._tasks.append((target, args, kwargs, callback, accept_callback))

    def _watch(self) -> None:
        while True:
            with self._lock:
                if not self._fetching:
                    self._wake_one()
            # Not for ever, as the machine may have refused the thread.
            self._no_fetcher.wait(1)
            self._no_fetcher.clear()
            time.sleep(PATIENCE_SECONDS)

    def _wake_one(self) -> None:
        if self._waking:
            return
        self._waking = True
        if self._asleep:
            self._asleep.pop().release()
        else:
            try:
                threading.Thread(target=self._work, daemon=True).start()
            except RuntimeError:
                # The machine has no thread to give. The next task to end, or `_watch`, takes up those that wait.
                self._waking = False

    def _work(self) -> None:
        bell, woken, fetches = threading.Lock(), True, False
        bell.acquire()
        while True:
            with self._lock:
                self._waking &= not woken
                self._fetching &= not fetches
                task = self._tasks.popleft() if self._tasks else None
                woken, fetches = not task and self._fetching, not task and not self._fetching
                if fetches:
                    self._fetching = True
                elif woken:
                    self._asleep.append(bell)
                elif self._tasks:
                    self._wake_one()
                elif not self._no_fetcher.is_set():
                    self._no_fetcher.set()
            if task:
                apply_target(*task)
            elif fetches:
                self._fetch()
            else:
                bell.acquire()
