"""Assigns each session to a local engine: that of the command that started it, or that last resumed it."""

from collections.abc import Callable

from orchestrator.core.events import Assigned
from orchestrator.core.session import Session
from orchestrator.service.direct_decisions import decide_directly
from orchestrator.store import local_engines, presence, sessions
from orchestrator.store.connection import Store
from orchestrator.store.environment import Environment


def assign(store: Store, root: Session, engine: str, *tasks: str) -> None:
    """Moves a job or a run to this engine, with its tasks in flight and with `tasks`, which are about to rejoin it."""
    if root.engine != engine:
        root = decide_directly(store, root.id, Assigned(engine=engine))
    # The run tells its tasks too, but by way of an orchestrator, and the caller may set one going before that.
    for task in sessions.load_readable(store, {*(root.board.flights if root.board else ()), *tasks})[0].values():
        if task.engine != engine:
            decide_directly(store, task.id, Assigned(engine=engine))


def stays(store: Store, root: Session, is_running: Callable[[str], bool], restarted: bool) -> bool:
    """Whether a job or a run keeps its engine when another command controls it.

    `restarted` is for `resume` and `retry`, which are how a person gives work another environment.
    """
    if not is_running(root.engine):
        return False
    if presence.is_attached(store, root.id):
        return True
    hosted = not root.engine
    # Another service's job is held to the limits that `up` was given for such jobs.
    return (hosted and root.spec.outside) if restarted else (hosted or root.status == "running")


def recover(store: Store, environment: Environment) -> None:
    """Recovers the work that earlier engines left unfinished. The caller must know that no engine is running."""
    # Imported late, as a program that only submits to a fleet has no use for it.
    from orchestrator.service.engine import Orchestrator

    Orchestrator(store, environment).recover()
    local_engines.drop_idle_queues(store)
