"""The lease that ties a run to the command that follows it.

A branch has one such command at a time, and the run is paused once its command has gone.
"""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

from orchestrator.core.errors import InputError
from orchestrator.store import keys, presence
from orchestrator.store.connection import OUTAGES, Store, logging_errors


class Attachment:
    """A lock on a branch and a lease on its run, both renewed by a thread."""

    def __init__(self, store: Store, name: str, seconds: float) -> None:
        self._store, self._key, self._seconds = store, keys.watcher(name), seconds
        self._me = f"{socket.gethostname()} {os.getpid()}"
        self.run: str | None = None

    def follow(self, run: str) -> None:
        self.run = run
        self._renew()

    def release(self) -> None:
        run, self.run = self.run, None
        if run:
            presence.detach(self._store, run)

    @contextmanager
    def held(self, branch: str) -> Iterator[None]:
        other = self._store.redis.set(self._key, self._me, nx=True, get=True, px=int(self._seconds * 1000))
        if other:
            host, _, pid = other.decode().rpartition(" ")
            if host != socket.gethostname() or _alive(int(pid)):
                raise InputError(
                    f"Another greenloop (process {pid} on {host}) is working on {branch}. Wait for it, or stop it."
                )
        self._renew()
        over = threading.Event()
        renewer = threading.Thread(target=self._keep, args=[over], daemon=True)
        renewer.start()
        try:
            yield
        finally:
            over.set()
            renewer.join(0.5)
            with suppress(*OUTAGES):
                self._store.redis.delete(self._key)

    def _keep(self, over: threading.Event) -> None:
        while not over.wait(self._seconds / 5):
            with logging_errors("Holding the run"):
                self._renew()

    def _renew(self) -> None:
        # The lease comes first, as a Redis that is full still accepts that write.
        if self.run:
            presence.attach(self._store, self.run, self._seconds)
        self._store.redis.set(self._key, self._me, px=int(self._seconds * 1000))


def _alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
