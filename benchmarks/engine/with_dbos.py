"""DBOS on PostgreSQL, with each workflow's steps in one process, which is its fast way."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import psycopg
from dbos import DBOS

from benchmarks.engine import workload
from benchmarks.engine.processes import in_processes, retry, running
from benchmarks.engine.workload import STEPS, Run, Setting

_prepared: dict[str, Any] = {}
step = DBOS.step()(workload.step)


@DBOS.workflow()
def session(name: str) -> None:
    for number in range(STEPS):
        step(name, number)


def _url(setting: Setting) -> str:
    return f"postgresql://bench@/postgres?host={setting.folder}/pg"


def _prepare(setting: Setting, number: int) -> None:
    DBOS(
        config={"name": "bench", "system_database_url": _url(setting), "executor_id": str(number), "log_level": "ERROR"}
    )
    DBOS.launch()
    _prepared["threads"] = ThreadPoolExecutor(setting.threads)


def _run(names: Sequence[str]) -> None:
    list(_prepared["threads"].map(session, names))


@contextmanager
def on_postgres(setting: Setting) -> Iterator[Run]:
    data = setting.folder / "pg"
    data.mkdir()
    # PostgreSQL refuses to run as root.
    owner = {"user": "nobody"} if os.geteuid() == 0 else {}
    if owner:
        setting.folder.chmod(0o755)
        subprocess.run(["chown", "nobody", data], check=True)
    subprocess.run(["initdb", "-U", "bench", "--no-sync", data], check=True, capture_output=True, cwd=data, **owner)
    commit = f"synchronous_commit={'on' if setting.fsync_each else 'off'}"
    options = ["-D", str(data), "-k", str(data), "-h", "", "-c", commit]
    with running("postgres", *options, stderr=subprocess.DEVNULL, cwd=data, **owner):
        retry(lambda: psycopg.connect(_url(setting)).close())
        with in_processes(setting, _prepare, _run) as run:
            yield run
