"""Many tasks at once: parallel runs, steps that wait for the model, and a long queue."""

import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks.rig import Figure, cpu_seconds, fleet_in, median_seconds, task_list, with_quick_runner
from orchestrator import Client
from tests.harness import Project, any_task, until
from workers.testing import ScriptedModel, call, hang

REPLY_SECONDS = 5


def parallel(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    model.script(**any_task())
    model.delay = REPLY_SECONDS
    rates = {}
    with fleet_in(folder, model) as fleet:
        fleet.start("orchestrator")
        fleet.start("worker")
        for width, count in ((1, 3), (16, 48)):
            project = Project(folder / f"width-{width}", fleet.env)
            began = time.monotonic()
            assert project.run(task_list(count), "--parallel", str(width)).statuses == ["done"] * count
            rates[width] = 60 * count / (time.monotonic() - began)
            yield Figure(f"Tasks landed at --parallel {width}, {REPLY_SECONDS} s a reply", rates[width], "/min")
    yield Figure("--parallel 16 over one at a time", rates[16] / rates[1], "times", at_least=8)


def waiting(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    model.script(planner=[call("read_file", path="shop/prices.py"), hang()])
    with fleet_in(folder, model) as fleet:
        fleet.start("orchestrator")
        worker = fleet.start("worker", "--concurrency", "200")
        project = with_quick_runner(Project(folder / "project", fleet.env))
        project.run(task_list(200), "--parallel", "200", "--detach")
        model.wait_for("planner", turn=1, count=200, timeout=120)
        size = psutil.Process(worker.pid).memory_info().rss / 1e6
    yield Figure("One worker with 200 model steps waiting, each with a workspace", size, "MB", under=500)


def backlog(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    step = '[steps.s{}]\nagent = "{}"\nfunction = "tests.functions:outcome"\non.success = "{}"\n'
    parked, busy = folder / "parked.toml", folder / "busy.toml"
    parked.write_text('name = "parked"\nstart = "s0"\n' + step.format(0, "nobody", "done"))
    steps = "".join(step.format(n, "function", f"s{n + 1}" if n < 19 else "done") for n in range(20))
    busy.write_text(f'name = "busy"\nstart = "s0"\n{steps}')
    costs = {}
    with fleet_in(folder, model) as fleet, Client(fleet.url) as client:
        worker = fleet.start("worker", "--agents", "function", "--import", "tests.functions")
        parts = (fleet.server, fleet.start("orchestrator"), worker)

        def cpu_for_a_step() -> float:
            before, ended = cpu_seconds(*parts), fleet.redis.xlen("greenloop:results")
            for _ in range(200):
                client.submit(workflow=str(busy))
            until(lambda: fleet.redis.xlen("greenloop:results") == ended + 200, 120)
            return 1000 * (cpu_seconds(*parts) - before) / (200 * 20)

        cpu_for_a_step()
        for queued in (100, 10_000):
            for _ in range(queued - fleet.redis.llen("greenloop.nobody")):
                client.submit(workflow=str(parked))
            costs[queued] = min(cpu_for_a_step() for _ in range(3))
            yield Figure(f"CPU for a step, all processes, with {queued:,} sessions queued", costs[queued], "ms")
        project = Project(folder / "project", fleet.env)
        seconds = median_seconds(lambda: project.greenloop("status", "--json"))
    yield Figure("The second over the first", costs[10_000] / costs[100], "times")
    yield Figure("greenloop status --json, with 10,000 sessions queued", seconds, "s", under=1)


BENCHMARKS = (parallel, waiting, backlog)
