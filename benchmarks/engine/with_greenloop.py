"""greenloop as shipped: a user's workflow, through `Client`, `greenloop orchestrator` and `greenloop worker`."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from benchmarks.engine import workload
from benchmarks.engine.processes import free_port, redis_server, retry, running
from benchmarks.engine.workload import CORES, SESSIONS, STEPS, Run, Setting

GREENLOOP = (sys.executable, "-m", "orchestrator")


def step(given: Any) -> None:
    workload.step(given.input["name"], int(given.step[1:]))


def write_workflow(file: Path, steps: int = STEPS) -> str:
    targets = [*(f"s{n}" for n in range(1, steps)), "done"]
    tables = (f'[steps.s{n}]\nfunction = "{__name__}:step"\non.success = "{to}"\n' for n, to in enumerate(targets))
    file.write_text('name = "no-op"\nstart = "s0"\n' + "".join(tables))
    return str(file)


@contextmanager
def fleet(setting: Setting, flower: bool = False, **env: str) -> Iterator[Any]:
    """Starts Redis, an orchestrator and workers, and yields a client."""
    from orchestrator import Client

    with ExitStack() as stack:
        url = f"unix://{stack.enter_context(redis_server(setting))}"
        env = os.environ | env | {"GREENLOOP_REDIS_URL": url, "GREENLOOP_HOME": str(setting.folder)}
        slots = ["--concurrency", str(SESSIONS if setting.sleep else 128)]
        workers = [["worker", "--agents", "function", "--import", __name__, *slots]] * (1 if setting.sleep else CORES)
        for part in [["orchestrator"], *workers, *([["flower", "--port", str(free_port())]] if flower else [])]:
            stack.enter_context(running(*GREENLOOP, *part, env=env, stderr=subprocess.DEVNULL))
        client = stack.enter_context(Client(url))
        if flower:
            with client.store.redis.pubsub(ignore_subscribe_messages=True) as events:
                events.psubscribe("*celeryev/task*")
                probe = write_workflow(setting.folder / "probe.toml", 1)

                def a_task_event_is_sent() -> None:
                    run_all(client, probe, ["warm-probe"])
                    assert events.get_message(timeout=0.5)

                retry(a_task_event_is_sent)
        yield client


def run_all(client: Any, workflow: str, names: Sequence[str]) -> None:
    ids = client.submit_many({"workflow": workflow, "input": {"name": name}} for name in names)
    assert set(client.wait_many(ids, timeout=300).values()) == {"done"}


@contextmanager
def alone(setting: Setting, flower: bool = False) -> Iterator[Run]:
    workflow = write_workflow(setting.folder / "no-op.toml")
    with fleet(setting, flower) as client:
        yield lambda names: run_all(client, workflow, names)


def with_flower(setting: Setting) -> Any:
    return alone(setting, flower=True)
