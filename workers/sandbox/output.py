"""Collects a running command's output, and ends it at a limit or on request."""

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from workers.sandbox.policy import Ending, Finished

KEPT = 200_000
FLOOD = 64_000_000
# A threading.Event has no descriptor to wait on, so it is looked at this often.
TICK = 0.03
GRACE = 5
CHUNK = 1 << 16


@dataclass(frozen=True)
class Running:
    """A command that has been started, and the function that ends it."""

    process: subprocess.Popen[bytes]
    """The outermost process. It keeps the output open, and exits after every process of the command."""
    end: Callable[[], None]


class OutputBuffer:
    """The head and the tail of a stream."""

    def __init__(self) -> None:
        self.size = 0
        self._head = bytearray()
        self._tail = bytearray()

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        room = KEPT // 2 - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        del self._tail[: -KEPT // 2]

    def text(self) -> str:
        # Measured after decoding, where a bad byte has become three. The margin leaves room for notes.
        kept = (self._head + self._tail).decode(errors="replace").encode()
        half = KEPT // 2 - 250
        if len(kept) <= 2 * half:
            return kept.decode()
        head, tail = kept[:half].decode(errors="ignore"), kept[-half:].decode(errors="ignore")
        return f"{head}\n[the middle of {self.size:,} bytes of output is left out]\n{tail}"


def watch(running: Running, timeout: float, stop: threading.Event | None) -> Finished:
    """Waits for a command, and ends it on a time-out, on too much output or when `stop` is set."""
    output = OutputBuffer()
    deadline = time.monotonic() + timeout

    def reason_to_end() -> Ending | None:
        if stop is not None and stop.is_set():
            return "stopped"
        if output.size > FLOOD:
            return "flood"
        return "timeout" if time.monotonic() >= deadline else None

    try:
        ended = _collect(running.process, output, reason_to_end)
        if ended:
            running.end()
            grace = time.monotonic() + GRACE
            if _collect(running.process, output, lambda: "timeout" if time.monotonic() >= grace else None):
                running.process.kill()
    except BaseException:
        running.end()
        raise
    status = running.process.wait()
    if ended:
        status = -signal.SIGKILL
    return Finished(128 - status if status < 0 else status, output.text(), ended)


def _collect(
    process: subprocess.Popen[bytes], output: OutputBuffer, reason: Callable[[], Ending | None]
) -> Ending | None:
    """Read until the process has gone, or there is a reason not to go on."""
    assert process.stdout is not None
    with selectors.PollSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while not (ended := reason()):
            gone = process.poll() is not None
            if selector.select(0 if gone else TICK):
                chunk = os.read(process.stdout.fileno(), CHUNK)
                if not chunk:
                    break
                output.add(chunk)
            elif gone:
                break
    return ended
