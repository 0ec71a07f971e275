"""A Celery chain on Redis, with late acknowledgement, as Celery's docs advise for work that must not be lost."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache

import redis
from celery import Celery, chain

from benchmarks.engine import workload
from benchmarks.engine.processes import redis_server, running
from benchmarks.engine.workload import STEPS, Run, Setting

app = Celery()
app.conf.update(
    task_ignore_result=True, task_acks_late=True, worker_disable_rate_limits=True, worker_prefetch_multiplier=64
)


@cache
def _redis() -> redis.Redis:
    return redis.Redis(unix_socket_path=os.environ["BENCH_SOCKET"], socket_timeout=300)


@app.task(name="step")
def step(name: str, number: int) -> None:
    workload.step(name, number)
    if number == STEPS - 1:
        _redis().lpush("ended", name)


def _run(names: Sequence[str]) -> None:
    for name in names:
        chain(step.si(name, number) for number in range(STEPS)).delay()
    left = len(names)
    while left:
        left -= len(_redis().blmpop(0, 1, "ended", direction="RIGHT", count=left)[1])


@contextmanager
def as_a_chain(setting: Setting) -> Iterator[Run]:
    with ExitStack() as stack:
        path = stack.enter_context(redis_server(setting))
        os.environ.update(BENCH_SOCKET=path, CELERY_BROKER_URL=f"redis+socket://{path}")
        pool = (
            ["--pool", "threads", "--concurrency", str(setting.threads)] if setting.threads > 1 else ["--pool", "solo"]
        )
        quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
        for number in range(setting.processes):
            command = [sys.executable, "-m", "celery", "-A", __name__, "worker", "-n", f"w{number}", *pool, *quiet]
            stack.enter_context(running(*command, stderr=subprocess.DEVNULL))
        yield _run
