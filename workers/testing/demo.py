"""The demo: a sample project, and a scripted model that works through its tasks."""

import os
import subprocess
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from orchestrator.core.errors import InputError
from workers.testing.model import ScriptedModel
from workers.testing.replies import Reply, call, fail, finish, passed, say, together, write
from workers.testing.scripts import Script, by_task, in_turn

DELAY_SECONDS = 0.2
GIT_SETTINGS = {
    "user.name": "greenloop demo",
    "user.email": "demo@greenloop.invalid",
    # Git reads these two from the home folder even with no global config.
    "core.excludesFile": os.devnull,
    "core.attributesFile": os.devnull,
}


@contextmanager
def stage(folder: Path, live: bool) -> Iterator[dict[str, str]]:
    """Make the sample repository in `folder`, and yield the environment for `greenloop run` there."""
    _write_sample(folder)
    _commit(folder)
    if live:
        yield dict(os.environ)
        return
    with ScriptedModel() as model:
        model.delay = DELAY_SECONDS
        model.script(**story())
        yield model.environment(os.environ)


def story() -> dict[str, Script]:
    tasks = _load("story.toml")["tasks"]
    atomic = [task for task in tasks if "subtasks" not in task]
    return {
        "planner": by_task({task["text"]: _plan(task) for task in tasks}),
        "test_maker": by_task({task["text"]: _make_tests(task) for task in atomic}),
        "coder": by_task({task["text"]: in_turn(*_code(task)) for task in atomic}),
        "reviewer": by_task({task["text"]: in_turn(*_review(task)) for task in atomic}),
    }


def _plan(task: Mapping[str, Any]) -> list[Reply]:
    return [_read(task["builds_on"]), finish(task["plan"], subtasks=task.get("subtasks", []), notes=task["notes"])]


def _make_tests(task: Mapping[str, Any]) -> list[Reply]:
    stubs = [{"path": task["module"], "content": task["stub"]}]
    return [
        together(say("I will follow the style of the existing tests."), _read("tests/test_words.py")),
        write(task["test_path"], task["tests"]),
        finish(f"Wrote {len(task['cases'])} tests.", interface=task["interface"], stubs=stubs, cases=task["cases"]),
    ]


def _code(task: Mapping[str, Any]) -> Iterator[list[Reply]]:
    reading = together(*map(_read, dict.fromkeys([task["builds_on"], task["module"]])))
    for attempt in task["attempts"]:
        yield [reading, write(task["module"], attempt["code"]), call("run_tests"), finish(attempt["summary"])]


def _review(task: Mapping[str, Any]) -> Iterator[list[Reply]]:
    for attempt in task["attempts"]:
        yield [_read(task["module"]), fail(attempt["feedback"]) if "feedback" in attempt else passed()]


def _read(path: str) -> Reply:
    return call("read_file", path=path)


def _load(name: str) -> dict[str, Any]:
    return tomllib.loads(files("workers.testing").joinpath(name).read_text(encoding="utf-8"))


def _write_sample(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use. Give the demo a new or empty folder.")
    for path, content in _load("sample.toml").items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(content, encoding="utf-8")


def _commit(folder: Path) -> None:
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    environment |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    git = ["git", *(word for name, value in GIT_SETTINGS.items() for word in ("-c", f"{name}={value}"))]
    try:
        for command in (["init", "--template=", "-b", "main"], ["add", "."], ["commit", "-m", "Start blogkit"]):
            subprocess.run([*git, *command], cwd=folder, env=environment, check=True, capture_output=True, text=True)
    except FileNotFoundError as cause:
        raise InputError("The demo needs git. Install it, and run the demo again.") from cause
    except subprocess.CalledProcessError as cause:
        raise InputError(f"git could not make the sample repository: {cause.stderr.strip()}") from cause
