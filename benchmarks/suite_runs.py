"""What a slow test suite costs: how often it is run whole, and how long a list takes with the merge queue."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rig import Figure, fleet_in, task_list
from tests.harness import LIST, Project, any_task
from workers.testing import ScriptedModel

SUITE_SECONDS = int(os.environ.get("BENCH_SUITE_SECONDS", 60))
WAITS = f"time.sleep({SUITE_SECONDS})"
BURNS = f"while time.process_time() < {SUITE_SECONDS}: pass"
SLOW_TEST = 'import time\n\ndef test_slow():\n    with open({log!r}, "a") as log:\n        log.write(".")\n    {body}\n'


def _run(
    folder: Path, model: ScriptedModel, body: str, tasks: int, parallel: int, testers: tuple[int, ...]
) -> tuple[float, float]:
    """The seconds that a list takes with its baseline, and the whole runs for each task, as the suite counts them.

    There is a worker for each of `testers`, with that many slots for test runs.
    """
    model.script(**any_task())
    log = folder / "log"
    with fleet_in(folder, model) as fleet:
        fleet.start("orchestrator")
        for number, slots in enumerate(testers):
            fleet.start("worker", "--test-runs", str(slots), GREENLOOP_HOME=str(folder / f"worker-{number}"))
        project = Project(folder / "project", fleet.env)
        # A sandbox would keep the suite from its log.
        project.configure('[sandbox]\nbackend = "none"')
        project.commit({"tests/test_slow.py": SLOW_TEST.format(log=str(log), body=body)})
        began = time.monotonic()
        project.write({LIST: task_list(tasks)})
        result = project.finish(project.start("run", "--json", "--parallel", str(parallel)), timeout=1800)
        assert result.statuses == ["done"] * tasks, result.err
        return time.monotonic() - began, (len(log.read_text()) - 1) / tasks


def _whole_runs(runs: float, where: str) -> Figure:
    return Figure(f"Whole runs of the suite for each task, {where}", runs, "runs", under=1.01)


def whole_runs(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    for parallel in (1, 2, 6):
        _, runs = _run(folder / str(parallel), model, "pass", 6, parallel, (2,))
        yield _whole_runs(runs, f"at --parallel {parallel}")


def slow_suite(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    seconds, runs = _run(folder, model, WAITS, 6, 6, (2,))
    yield Figure(f"Six tasks, two testers, a suite that waits for {SUITE_SECONDS} s", seconds, "s", under=300)
    yield _whole_runs(runs, "in that run")


def many_testers(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    seconds, runs = _run(folder, model, WAITS, 12, 12, (4, 4, 4))
    yield Figure("12 tasks, 12 testers on three workers, over the suite's time", seconds / SUITE_SECONDS, "times", 3)
    yield _whole_runs(runs, "in that run")


def busy_suite(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    seconds, _ = _run(folder, model, BURNS, 6, 6, (2,))
    yield Figure(f"Six tasks, two testers, a suite that burns {SUITE_SECONDS} s of CPU", seconds, "s")


BENCHMARKS = (whole_runs, slow_suite, many_testers, busy_suite)
