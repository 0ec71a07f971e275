"""LangGraph with its SQLite checkpointer, which stores each step before the next starts (`durability="sync"`)."""

import sqlite3
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, TypedDict

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph

from benchmarks.engine.processes import in_processes
from benchmarks.engine.workload import STEPS, Run, Setting, step

_prepared: dict[str, Any] = {}


class State(TypedDict):
    name: str


def _prepare(setting: Setting, number: int, shared: bool) -> None:
    connection = sqlite3.connect(setting.folder / f"{0 if shared else number}.db", check_same_thread=False, timeout=60)
    connection.execute(f"PRAGMA synchronous={'FULL' if setting.fsync_each else 'NORMAL'}")
    saver = SqliteSaver(connection)
    saver.setup()
    nodes = [(f"s{n}", lambda state, n=n: step(state["name"], n)) for n in range(STEPS)]
    graph = StateGraph(State).add_sequence(nodes).add_edge(START, "s0").compile(checkpointer=saver)
    _prepared.update(graph=graph, map=ThreadPoolExecutor(setting.threads).map if setting.threads > 1 else map)


def _run(names: Sequence[str]) -> None:
    def one(name: str) -> None:
        _prepared["graph"].invoke({"name": name}, {"configurable": {"thread_id": name}}, durability="sync")

    list(_prepared["map"](one, names))


def one_database(setting: Setting) -> AbstractContextManager[Run]:
    return in_processes(setting, partial(_prepare, shared=True), _run)


def a_database_each(setting: Setting) -> AbstractContextManager[Run]:
    return in_processes(setting, partial(_prepare, shared=False), _run)
