"""Fault injection: named gaps between two writes, at which a test can kill a process."""

import os
import signal
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal

Point = Literal[
    "event-read",
    "decision-committed",
    "step-claimed",
    "money-reserved",
    "reply-received",
    "reply-journalled",
    "tool-run",
    "step-finished",
    "commit-built",
    "objects-copied",
    "branch-moved",
]


def crash_point(point: Point) -> None:
    """Kills this process if GREENLOOP_CRASH_AT is a file with the point's name.

    It removes the file, so only one process dies.
    """
    trigger = _trigger()
    if trigger and Path(trigger).name == point:
        with suppress(FileNotFoundError):
            Path(trigger).unlink()
            os.kill(os.getpid(), signal.SIGKILL)


@cache
def _trigger() -> str | None:
    return os.environ.get("GREENLOOP_CRASH_AT")
