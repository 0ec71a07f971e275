"""The step that every engine runs, and what is read from its record. The peers' environment imports this too."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

STEPS = 8
SESSIONS = 500
CORES = os.cpu_count() or 1
Run = Callable[[Sequence[str]], None]
"""Starts a session for each name, and returns when all of them have ended."""


@dataclass(frozen=True)
class Setting:
    folder: Path
    fsync_each: bool
    sleep: float
    processes: int = CORES
    threads: int = 1
    """How many steps each process of a peer runs at once."""


def step(session: str, number: int) -> None:
    began = time.monotonic()
    record, sleep = _setting()
    if sleep and not session.startswith("warm"):
        time.sleep(sleep)
    os.write(record, f"{session} {number} {began} {time.monotonic()}\n".encode())


def hand_offs(record: Path, sessions: Sequence[str], steps: int = STEPS) -> list[float]:
    """The seconds from the end of each step to the start of the next. Fails unless each ran once and in order."""
    seen = defaultdict(list)
    for line in record.read_text().splitlines():
        session, number, began, ended = line.split()
        seen[session].append((int(number), float(began), float(ended)))
    for session in sessions:
        assert [number for number, _, _ in seen[session]] == list(range(steps)), f"{session} ran {seen[session]}"
    return [later[1] - earlier[2] for session in sessions for earlier, later in pairwise(seen[session])]


@cache
def _setting() -> tuple[int, float]:
    return os.open(os.environ["BENCH_RECORD"], os.O_WRONLY | os.O_APPEND | os.O_CREAT), float(os.environ["BENCH_SLEEP"])
