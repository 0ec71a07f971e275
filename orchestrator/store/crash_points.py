"""The gaps between two writes, by name, so that a test can kill a process in each."""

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
    """GREENLOOP_CRASH_AT is a file that bears a point's name. The process that removes it there is killed."""
    trigger = _trigger()
    if trigger and Path(trigger).name == point:
        with suppress(FileNotFoundError):
            Path(trigger).unlink()
            os.kill(os.getpid(), signal.SIGKILL)


@cache
def _trigger() -> str | None:
    return os.environ.get("GREENLOOP_CRASH_AT")
