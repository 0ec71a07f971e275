"""Whether greenloop's costs grow with the number of sessions, the length of their history, or time."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks.engine.processes import cpu_seconds
from benchmarks.engine.with_greenloop import fleet, run_all, write_workflow
from benchmarks.engine.workload import SESSIONS, STEPS, Setting, hand_offs
from benchmarks.rig import Figure
from orchestrator.store import keys
from tests.harness import until

FINISHED, WAVE = 100_000, 20_000


def figures() -> Iterator[Figure]:
    with _fleet() as (client, folder):

        def cost(sessions: int, steps: int, waves: int) -> float:
            workflow, before = write_workflow(folder / "no-op.toml", steps), cpu_seconds()
            names = [f"{sessions}-{steps}-{waves}-{n}" for n in range(sessions * waves)]
            for at in range(0, len(names), sessions):
                run_all(client, workflow, names[at : at + sessions])
            spent = cpu_seconds() - before
            hand_offs(folder / "record", names, steps)
            return spent / (len(names) * steps)

        cost(SESSIONS, STEPS, 1)
        usual = cost(SESSIONS, STEPS, 10)
        yield Figure("CPU a step at 10 times the sessions", cost(10 * SESSIONS, STEPS, 1) / usual, "times", under=1.2)
        yield Figure("CPU a step at 10 times the history", cost(SESSIONS, 10 * STEPS, 1) / usual, "times", under=1.2)
    with _fleet(GREENLOOP_KEEP_DAYS="0.000001", GREENLOOP_LEASE_SECONDS="6") as (client, folder):
        workflow, redis, used = write_workflow(folder / "no-op.toml", 1), client.store.redis, []
        names = [f"s-{n}" for n in range(FINISHED)]
        for at in range(0, FINISHED, WAVE):
            client.submit_many({"workflow": workflow, "input": {"name": name}} for name in names[at : at + WAVE])
            until(lambda: not redis.exists(keys.SUMMARIES) and not redis.xlen(keys.RESULTS), timeout=120)
            used.append((redis.info("memory")["used_memory_dataset"], redis.memory_usage(keys.FEED, samples=0)))
        hand_offs(folder / "record", names, 1)
    for count, (whole, feed) in ((WAVE, used[0]), (FINISHED, used[-1])):
        yield Figure(f"Redis's data once {count:,} finished sessions have expired", whole / 1e6, "MB")
        yield Figure("Of that, the feed, which holds a fixed number of entries", feed / 1e6, "MB")
    first, *_, last = (whole - feed for whole, feed in used)
    # The least that a session could leave behind, its id in a set, is over 10 bytes.
    yield Figure("Growth of the rest, for each session", (last - first) / (FINISHED - WAVE), "bytes", under=5)


@contextmanager
def _fleet(**env: str) -> Iterator[tuple[Any, Path]]:
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(BENCH_RECORD=f"{folder}/record", BENCH_SLEEP="0")
        with fleet(Setting(Path(folder), True, 0), **env) as client:
            yield client, Path(folder)
