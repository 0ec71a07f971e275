"""The time that each command and HTTP request takes to show a run of 1,000 tasks."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.rig import Figure, median_seconds, project_in, task_list, with_quick_runner
from tests.harness import ROOT, Project
from tests.web.server import Server
from workers.testing import ScriptedModel

FLOW = """name = "quick"
extends = "tdd"
start = "note"
steps.note = { agent = "function", function = "tests.functions:note", on = { success = "idle", error = "planner" } }
"""


def large_run(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    """Times the views of a large run. Each task takes one step and is left to a person, as landing takes minutes."""
    project = with_quick_runner(project_in(folder, model))
    project.commit({"flow.toml": FLOW})
    options = ("--workflow", "flow.toml", "--parallel", "100", "--import", "tests.functions")
    run = project.run(task_list(1000), *options, PYTHONPATH=str(ROOT))
    assert len(run.json.get("tasks", ())) == 1000, run.err
    id = run.json["session"]
    commands = [("status",), ("status", id), ("show", id), ("logs", id), ("report", id)]
    paths = [f"/sessions/{id}", f"/v1/sessions/{id}", f"/v1/sessions?run={id}&limit=500", f"/v1/sessions/{id}/report"]
    for what, seconds in look(project, folder, commands, paths):
        yield Figure(f"A run of 1,000 tasks: {what.replace(id, 'ID')}", 1000 * seconds, "ms", under=1000)


def look(project: Project, folder: Path, commands: list[tuple[str, ...]], paths: list[str]) -> list[tuple[str, float]]:
    """Times each command and each GET, in local mode, where every command starts the embedded Redis."""

    def command(words: tuple[str, ...]) -> None:
        assert project.greenloop(*words).status == 0

    def get(path: str) -> None:
        server.get(path).raise_for_status()

    taken = [(f"greenloop {' '.join(words)}", median_seconds(partial(command, words), 3)) for words in commands]
    with Server(project.env, folder) as server:
        return taken + [(f"GET {path}", median_seconds(partial(get, path))) for path in paths]


BENCHMARKS = (large_run,)
