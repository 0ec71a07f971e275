"""Inputs at the far ends: a cold start, a long list, a huge report, a long step, a flood of jobs."""

import json
import statistics
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from benchmarks.engine.with_greenloop import write_workflow
from benchmarks.rig import RUNNER, Figure, fleet_in, median_seconds, task_list, with_quick_runner
from orchestrator import Client
from orchestrator.store import keys
from orchestrator.store.ledger import TOKEN_KINDS
from tests.harness import LIST, Project, any_task, clean_environment, until
from workers.testing import ScriptedModel, call, finish, write
from workers.workspace.report import read_report

JOBS = 2000


def _project(folder: Path, model: ScriptedModel) -> Project:
    return Project(folder / "project", clean_environment(model, folder / "home"))


def cold(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    project = _project(folder, model)
    project.commit({"greenloop.toml": None})
    model.script(**any_task())
    began = time.monotonic()
    assert project.run(task_list(1)).status == 0
    yield Figure("A first run, to its first model request, with pytest to install", model.requests[0].at - began, "s")


def task_cost(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    project, count, runs = _project(folder, model), 5, folder / "runs"
    project.configure('[sandbox]\nbackend = "none"', command=f"echo >> {runs}; python -S runner.py {{report}}")
    project.commit({"runner.py": RUNNER})
    model.script(**any_task())
    usage = project.run(task_list(count)).json["usage"]
    yield Figure(
        "Test runs for a task with one hunk, less the one baseline", (len(runs.read_text()) - 1) / count, "runs"
    )
    yield Figure(
        "Tokens for a task whose agents each reply once", sum(usage[kind] for kind in TOKEN_KINDS) / count, "tokens"
    )


def long_run(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    project = with_quick_runner(_project(folder, model))
    model.script(**any_task())
    project.write({LIST: task_list(1000)})
    process = project.start("run")
    model.wait_for("planner", count=16, timeout=120)
    process.terminate()
    project.finish(process)
    starts = [request.at for request in model.requests_of("planner")]
    yield Figure("One task of a list of 1,000", statistics.median(b - a for a, b in pairwise(starts)), "s", under=0.5)


def huge_report(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    case = '<testcase classname="tests.test_{0}" name="test_case[{1}]"><system-out>{2}</system-out></testcase>'
    cases = (case.format(n // 100, n, "output " * 58) for n in range(100_000))
    (report := folder / "report.xml").write_text(f"<testsuite>{''.join(cases)}</testsuite>")
    size = report.stat().st_size / 1e6
    yield Figure(
        f"Reading a report of {size:.0f} MB and 100,000 tests",
        median_seconds(lambda: read_report(report, folder), 3),
        "s",
    )


def long_step(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    project = with_quick_runner(_project(folder, model))
    project.configure("[agents.coder]\nmax_turns = 600", command="python -S runner.py {report}")
    scripts = any_task()

    def coder(request):
        turn = len(model.requests_of("coder"))
        edit = write("shop/notes.py", f"TURN = {turn}\n") if turn % 2 else call("read_file", path="shop/notes.py")
        return edit if turn < 500 else scripts["coder"](request)

    model.script(**scripts | {"coder": coder, "curator": finish()})
    assert project.run(task_list(1)).status == 0
    gaps = [1000 * (b.at - a.at) for a, b in pairwise(model.requests_of("coder"))]
    yield Figure(
        "A turn early in a step of 500, the scripted server's time included", statistics.mean(gaps[5:55]), "ms"
    )
    yield Figure("A turn late in it", statistics.mean(gaps[-50:]), "ms")


def intake(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    with fleet_in(folder, model) as fleet, Client(fleet.url) as client:
        fleet.start("orchestrator")
        job = {"workflow_toml": Path(write_workflow(folder / "flow.toml")).read_text()}
        ways = {
            "XADD": lambda: [fleet.redis.xadd(keys.INTAKE, {"job": json.dumps(job)}) for _ in range(JOBS)],
            "Client.submit": lambda: [client.submit(job) for _ in range(JOBS)],
            "Client.submit_many": lambda: client.submit_many([job] * JOBS),
        }
        fleet.redis.xadd(keys.INTAKE, {"job": json.dumps(job)})
        until(lambda: fleet.redis.hlen(keys.SUMMARIES))
        for name, submit in ways.items():
            began, wanted = time.monotonic(), fleet.redis.hlen(keys.SUMMARIES) + JOBS
            submit()
            until(lambda wanted=wanted: fleet.redis.hlen(keys.SUMMARIES) == wanted, 120)
            yield Figure(f"Jobs that become sessions, by {name}", JOBS / (time.monotonic() - began), "/s")


BENCHMARKS = (cold, task_cost, long_run, huge_report, long_step, intake)
