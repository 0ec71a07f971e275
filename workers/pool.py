"""Celery's threads pool, with less to do for each task."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from celery.concurrency.base import BasePool, apply_target


class Threads(BasePool):
    """A thread is woken only if none is on its way already, and wakes the next if it leaves tasks behind.

    So a slow task never holds up another, while quick ones share a thread and do not fight over the interpreter.
    """

    body_can_be_buffer = True
    signal_safe = False

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._tasks: deque[tuple[Any, ...]] = deque()
        self._asleep: list[threading.Lock] = []
        self._lock, self._waking = threading.Lock(), False

    def on_apply(
        self,
        target: Callable[..., Any],
        args: Any = None,
        kwargs: Any = None,
        callback: Any = None,
        accept_callback: Any = None,
        **_: Any,
    ) -> None:
        with self._lock:
            self._tasks.append((target, args, kwargs, callback, accept_callback))
            self._wake_one()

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
                # The machine has no thread to give. The next task to come or to end takes up those that wait.
                self._waking = False

    def _work(self) -> None:
        bell, woken = threading.Lock(), True
        bell.acquire()
        while True:
            with self._lock:
                self._waking &= not woken
                task = self._tasks.popleft() if self._tasks else None
                if task is None:
                    self._asleep.append(bell)
                elif self._tasks:
                    self._wake_one()
            if woken := task is None:
                bell.acquire()
            else:
                apply_target(*task)
