"""Temporal's development server on SQLite, which is not production Temporal."""

import asyncio
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import UnsandboxedWorkflowRunner, Worker

from benchmarks.engine import workload
from benchmarks.engine.processes import free_port, retry, running
from benchmarks.engine.workload import STEPS, Run, Setting

# By default the server looks for new tasks 20 times a second, and limits the requests that it takes.
TUNING = {
    "history.transferProcessorMaxPollRPS": "10000",
    "system.enableActivityEagerExecution": "true",
    **dict.fromkeys(("frontend.rps", "frontend.namespaceRPS", "history.rps", "matching.rps"), "100000"),
}


@activity.defn
def step(name: str, number: int) -> None:
    workload.step(name, number)


@workflow.defn
class Session:
    @workflow.run
    async def run(self, name: str) -> None:
        for number in range(STEPS):
            await workflow.execute_activity(step, args=[name, number], start_to_close_timeout=timedelta(minutes=5))


@contextmanager
def on_the_development_server(setting: Setting) -> Iterator[Run]:
    port, synchronous = free_port(), "FULL" if setting.fsync_each else "NORMAL"
    server = ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    server += ["--db-filename", f"{setting.folder}/temporal.db", "--sqlite-pragma", "journal_mode=WAL"]
    for name, value in TUNING.items():
        server += ["--dynamic-config-value", f"{name}={value}"]
    # The loop is never closed: the worker's shutdown sometimes hangs, and the process is about to end.
    loop = asyncio.Runner()
    with running(*server, "--sqlite-pragma", f"synchronous={synchronous}", stderr=subprocess.DEVNULL) as process:
        retry(lambda: loop.run(Client.connect(f"127.0.0.1:{port}")))
        client = loop.run(Client.connect(f"127.0.0.1:{port}"))

        async def work() -> None:
            await Worker(
                client,
                task_queue="bench",
                workflows=[Session],
                activities=[step],
                activity_executor=ThreadPoolExecutor(setting.threads),
                max_concurrent_activities=setting.threads,
                workflow_runner=UnsandboxedWorkflowRunner(),
            ).run()

        async def run(names: Sequence[str]) -> None:
            await asyncio.gather(
                *(client.execute_workflow(Session.run, name, id=name, task_queue="bench") for name in names)
            )

        worker = loop.get_loop().create_task(work())
        yield lambda names: loop.run(run(names))
        assert not worker.done()
        process.kill()
