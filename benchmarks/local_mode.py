"""Local mode as a person meets it: start-up time, memory, cancelling, and the overhead of a task."""

import signal
import statistics
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import psutil

from benchmarks.rig import Figure, median_seconds, project_in, task_list, with_quick_runner
from tests.harness import LIST, any_task, processes_in, until
from workers.testing import ScriptedModel, call, finish, hang


def start(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    project = project_in(folder, model)
    yield Figure("greenloop --help", median_seconds(lambda: project.greenloop("--help")), "s", under=0.3)
    model.script(**any_task())
    assert project.run(task_list(1)).status == 0
    yield Figure("greenloop status, in local mode", median_seconds(lambda: project.greenloop("status")), "s")
    model.script(planner=hang())
    firsts, stops, sizes, shares = [], [], [], []
    for n in range(5):
        project.write({LIST: task_list(1, f"again{n}")})
        count, began = len(model.requests_of("planner")) + 1, time.monotonic()
        process = project.start("run", "--json")
        firsts.append(model.wait_for("planner", count=count).at - began)
        sizes.append(sum(each.memory_info().rss for each in processes_in(folder)) / 1e6)
        shares.append(sum(each.memory_full_info().pss for each in processes_in(folder)) / 1e6)
        began = time.monotonic()
        process.send_signal(signal.SIGINT)
        stopped = project.finish(process)
        stops.append(time.monotonic() - began)
        project.greenloop("cancel", stopped.json["session"])
    yield Figure("From greenloop run to the first model request, baseline cached", statistics.median(firsts), "s", 3)
    yield Figure("Local mode while it waits for the model: resident memory, all processes", max(sizes), "MB", 350)
    yield Figure("The same, with the pages that they share counted once", max(shares), "MB")
    yield Figure("From Ctrl-C until the command and all its processes have ended", max(stops), "s", 2)


def cancel(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    project = project_in(folder, model)
    model.script(**any_task() | {"test_maker": call("run", command="sleep 600")})
    process = project.start("run")
    (sleeper,) = until(lambda: [each for each in psutil.Process().children(True) if each.name() == "sleep"])
    began = time.monotonic()
    project.greenloop("cancel", model.requests[0].session)
    until(lambda: not sleeper.is_running())
    yield Figure("From typing greenloop cancel until an agent's command has ended", time.monotonic() - began, "s", 2)
    project.finish(process)


def own_share(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    project, scripts = with_quick_runner(project_in(folder, model)), any_task()
    look = call("read_file", path="shop/prices.py")
    model.script(
        **scripts
        | {"planner": [look, finish()]}
        | {agent: lambda r, agent=agent: [look, scripts[agent](r)] for agent in ("test_maker", "coder")}
    )
    assert project.run(task_list(20)).status == 0
    starts = [request.at for request in model.requests_of("planner") if request.turn == 0]
    each = statistics.median(later - earlier for earlier, later in pairwise(starts))
    yield Figure("One task, with an instant model and a near-instant test runner", each, "s", under=0.5)


BENCHMARKS = (start, cancel, own_share)
