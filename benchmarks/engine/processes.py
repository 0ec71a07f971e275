"""The servers and workers that an engine needs."""

import multiprocessing
import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

import psutil
import redis

from benchmarks.engine.workload import Run, Setting


@contextmanager
def running(*command: str, **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def retry(action: Callable[[], object]) -> None:
    """Repeats an action until it works, for a server that is still starting."""
    for _ in range(300):
        try:
            action()
            return
        except Exception:
            time.sleep(0.1)
    action()


def family() -> list[psutil.Process]:
    """This process, and all that it has started."""
    return [psutil.Process(), *(each for each in psutil.Process().children(True) if each.status() != "zombie")]


def cpu_seconds() -> float:
    return sum(sum(each.cpu_times()[:4]) for each in family())


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def redis_server(setting: Setting) -> Iterator[str]:
    """The same server, with the same options, for greenloop and for Celery. Yields its socket."""
    path, fsync = f"{setting.folder}/redis.sock", "always" if setting.fsync_each else "everysec"
    options = ["--port", "0", "--unixsocket", path, "--save", "", "--appendonly", "yes", "--appendfsync", fsync]
    with running(os.environ["BENCH_REDIS"], *options, cwd=setting.folder):
        retry(redis.Redis(unix_socket_path=path).ping)
        yield path


@contextmanager
def in_processes(setting: Setting, prepare: Callable[[Setting, int], None], run: Run) -> Iterator[Run]:
    """Runs an in-process engine in as many processes as the setting has."""
    with ExitStack() as stack:
        pools = []
        for number in range(setting.processes):
            pools.append(stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))))
            pools[-1].submit(prepare, setting, number).result()

        def share(names: Sequence[str]) -> None:
            for future in [pool.submit(run, names[n :: len(pools)]) for n, pool in enumerate(pools)]:
                future.result()

        yield share
        for child in multiprocessing.active_children():
            child.kill()
