"""Extreme inputs: a cold start, a long list, a huge test report and a long step."""

import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from benchmarks.rig import RUNNER, Figure, cpu_seconds, fleet_in, project_in, task_list, with_quick_runner
from benchmarks.status import look
from orchestrator.core.tasklist import Mark, TaskKey, trailers
from orchestrator.store.ledger import TOKEN_KINDS
from tests.harness import LIST, Project, any_task
from workers.testing import ScriptedModel, call, finish, write


def cold(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    project = project_in(folder, model)
    project.commit({"greenloop.toml": None})
    model.script(**any_task())
    began = time.monotonic()
    assert project.run(task_list(1)).status == 0
    yield Figure("A first run, to its first model request, with pytest to install", model.requests[0].at - began, "s")


def task_cost(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    project, count, runs = project_in(folder, model), 5, folder / "runs"
    project.configure('[sandbox]\nbackend = "none"', command=f"echo >> {runs}; python -S runner.py {{report}}")
    project.commit({"runner.py": RUNNER})
    model.script(**any_task())
    usage = project.run(task_list(count)).json["usage"]
    yield Figure(
        "Test runs for a task with one edit, less the one baseline", (len(runs.read_text()) - 1) / count, "runs"
    )
    yield Figure(
        "Tokens for a task whose agents each reply once", sum(usage[kind] for kind in TOKEN_KINDS) / count, "tokens"
    )


def long_run(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    count, timed = 1000, 16
    for when, landed in (("early", 0), ("late", count - timed)):
        project = with_quick_runner(project_in(folder / when, model))
        project.commit({LIST: task_list(count)})
        _land(project, landed)
        model.reset()
        model.script(**any_task())
        process = project.start("run")
        first = model.wait_for("planner", timeout=120)
        assert first.task == f"Add n{landed}", first.task
        model.wait_for("planner", count=timed, timeout=120)
        process.terminate()
        project.finish(process)
        seconds = statistics.median(b.at - a.at for a, b in pairwise(model.requests_of("planner")))
        yield Figure(f"One task {when} in a list of 1,000", seconds, "s", under=0.5)


def _land(project: Project, count: int) -> None:
    """Ticks the first tasks on the run's branch, a commit each. They add no tests, whose time is not greenloop's."""
    text, stream = project.on_branch(branch="main"), "reset refs/heads/greenloop/tasks\nfrom refs/heads/main\n"
    for n in range(count):
        mark, text = Mark(kind="done", key=TaskKey(text=f"Add n{n}")), text.replace("[ ]", "[x]", 1)
        message = f"{mark.key.text}\n\n{trailers.write(mark, f'earlier-{n + 1}')}"
        stream += "commit refs/heads/greenloop/tasks\ncommitter Test <test@example.invalid> now\n"
        stream += f"data {len(message)}\n{message}M 644 inline {LIST}\ndata {len(text)}\n{text}"
    # Landing leaves its objects loose, and those are slower to read.
    command = ["git", "-c", "fastimport.unpackLimit=1000000", "fast-import", "--quiet", "--date-format=now"]
    subprocess.run(command, input=stream.encode(), cwd=project.root, env=project.env, check=True)


def huge_report(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    case = '<testcase classname="tests.test_{0}" name="test_case[{1}]"><system-out>{2}</system-out></testcase>'
    (reports := folder / "reports").mkdir()
    cases = (case.format(n // 100, n, "output " * 58) for n in range(100_000))
    (reports / "old.xml").write_text(f"<testsuite>{''.join(cases)}</testsuite>")
    model.script(**any_task())
    with fleet_in(folder, model) as fleet:
        fleet.start("orchestrator")
        worker, project = fleet.start("worker"), with_quick_runner(Project(folder / "project", fleet.env))
        command = f"cp -r {reports} {{report}} && python -S runner.py {{report}}/new.xml"
        project.configure(f'[sandbox]\nread = ["{reports}"]', command=command)
        assert project.run(task_list(1)).status == 0
        began, used, stored = time.monotonic(), cpu_seconds(worker), fleet.redis.info()["used_memory"]
        assert project.run(task_list(3)).status == 0
        seconds, used = time.monotonic() - began, cpu_seconds(worker) - used
        stored = fleet.redis.info()["used_memory"] - stored
        peak = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{worker.pid}/status").read_text())[0]
    yield Figure("A task whose every test run reports 100,000 tests in 50 MB", seconds / 2, "s")
    yield Figure("The worker's CPU for it", used / 2, "s")
    yield Figure("The worker's peak memory", int(peak) * 1024 / 1e6, "MB", under=500)
    yield Figure("What the task leaves in Redis", stored / 2e6, "MB")


def long_step(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    project = with_quick_runner(project_in(folder, model))
    project.configure("[agents.coder]\nmax_turns = 600", command="python -S runner.py {report}")
    scripts = any_task()

    def coder(request):
        turn = len(model.requests_of("coder"))
        edit = write("shop/notes.py", f"TURN = {turn}\n") if turn % 2 else call("read_file", path="shop/notes.py")
        return edit if turn < 500 else scripts["coder"](request)

    model.script(**scripts | {"coder": coder, "curator": finish()})
    id = project.run(task_list(1)).only_task["session"]
    pairs = list(pairwise(model.requests_of("coder")))
    for when, turns in (("early", pairs[5:55]), ("late", pairs[-50:])):
        served = statistics.mean(1000 * a.seconds for a, _ in turns)
        whole = statistics.mean(1000 * (b.at - a.at) for a, b in turns)
        yield Figure(f"A turn {when} in a step of 500: greenloop's share", whole - served, "ms")
        yield Figure("The scripted server's share", served, "ms")
    commands = [("show", id), ("logs", id), ("context", id)]
    for what, seconds in look(project, folder, commands, [f"/sessions/{id}", f"/v1/sessions/{id}/transcript"]):
        yield Figure(f"After it: {what.replace(id, 'ID')}", 1000 * seconds, "ms", under=1000)


BENCHMARKS = (cold, task_cost, long_run, huge_report, long_step)
