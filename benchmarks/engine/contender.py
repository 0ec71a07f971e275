"""Runs one engine in a process of its own, and prints what it measured as JSON."""

import importlib
import json
import os
import statistics
import sys
import time
from pathlib import Path

from benchmarks.engine.processes import cpu_seconds, family
from benchmarks.engine.workload import SESSIONS, STEPS, Run, Setting, hand_offs

BUSY_SECONDS, ALONE_SECONDS = 3, 2
PROBE_SESSIONS, PROBE_SECONDS = 120, 1.5


def probe(run: Run, record: Path) -> dict[str, float]:
    """The steps a second alone, from a shorter run, for the sweep."""
    _one_by_one(run, "warm")
    began = time.monotonic()
    names = _in_waves(run, PROBE_SESSIONS, PROBE_SECONDS)
    seconds = time.monotonic() - began
    hand_offs(record, names)
    return {"steps_s": len(names) * STEPS / seconds}


def measure(run: Run, record: Path, waits: bool) -> dict[str, float]:
    # Long enough for a worker that starts late to join in.
    _one_by_one(run, "warm")
    began, cpu = time.monotonic(), cpu_seconds()
    names = _in_waves(run, SESSIONS, 0 if waits else BUSY_SECONDS)
    seconds, cpu = time.monotonic() - began, cpu_seconds() - cpu
    hand_offs(record, names)
    if waits:
        return {"waiting_s": seconds, "waiting_mib": sum(each.memory_full_info().pss for each in family()) / 2**20}
    alone = _one_by_one(run, "alone")
    cuts = statistics.quantiles(hand_offs(record, alone), n=100)
    steps = len(names) * STEPS
    return {
        "steps_s": steps / seconds,
        "cpu_ms": 1000 * cpu / steps,
        "p50_ms": 1000 * cuts[49],
        "p99_ms": 1000 * cuts[98],
    }


def _in_waves(run: Run, sessions: int, seconds: float) -> list[str]:
    names: list[str] = []
    began = time.monotonic()
    while not names or time.monotonic() - began < seconds:
        wave = [f"s-{len(names) + n}" for n in range(sessions)]
        run(wave)
        names += wave
    return names


def _one_by_one(run: Run, prefix: str) -> list[str]:
    names: list[str] = []
    began = time.monotonic()
    while len(names) < 20 or time.monotonic() - began < ALONE_SECONDS:
        names.append(f"{prefix}-{len(names)}")
        run(names[-1:])
    return names


if __name__ == "__main__":
    module, function, folder, fsync, workload, processes, threads = sys.argv[1:]
    setting = Setting(Path(folder), fsync == "each", float(workload == "waiting"), int(processes), int(threads))
    os.environ.update(BENCH_RECORD=f"{folder}/record", BENCH_SLEEP=str(setting.sleep))
    with getattr(importlib.import_module(f"benchmarks.engine.{module}"), function)(setting) as run:
        record = setting.folder / "record"
        found = probe(run, record) if workload == "probe" else measure(run, record, bool(setting.sleep))
        print(json.dumps(found), flush=True)
    os._exit(0)
