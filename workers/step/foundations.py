"""Keeps a new project's later tasks from starting before those that create it and set up its tests."""

from collections.abc import Sequence

from orchestrator.core.proposals import SET_ASIDE
from orchestrator.core.scheduler import is_busy
from orchestrator.core.session import Session
from orchestrator.core.tasklist import Task
from orchestrator.core.tasklist.foundations import holding_up
from orchestrator.store import sessions
from orchestrator.store.attempt import retry_outages
from workers.ecosystems.locating_tests import is_source, looks_like_a_test
from workers.ecosystems.manifests import is_manifest
from workers.step.context import StepContext


def after_foundations(
    step: StepContext, tip: str, tasks: Sequence[Task], ready: list[Task]
) -> tuple[list[Task], int | None]:
    """Those of the `ready` tasks that need not wait and, if nothing can go on, the line below which all is blocked.

    Nothing waits in a repository that had tests when the run began."""
    run_state = step.session.board
    assert run_state
    step.clone.fetch(step.context.base)
    if run_state.orders.task or any(map(_is_a_test, step.clone.files(step.context.base))):
        return ready, None
    idle = {id: each.task for id, each in run_state.flights.items() if not is_busy(each)}
    waiting = retry_outages(lambda: sessions.load_many(step.attempt.store, idle)) if idle else {}
    passed_over = [idle[id] for id, session in waiting.items() if _is_set_aside(session)]
    is_empty = not any(is_source(path) or is_manifest(path) for path in step.clone.files(tip))
    line = holding_up(tasks, passed_over, is_empty)
    ready = [task for task in ready if line is None or task.line <= line]
    return ready, None if ready or len(idle) < len(run_state.flights) else line


def _is_a_test(path: str) -> bool:
    return is_source(path) and (
        looks_like_a_test(path) or not {"test", "tests", "__tests__"}.isdisjoint(path.split("/"))
    )


def _is_set_aside(session: Session) -> bool:
    """Whether the planner has found the task done already, or not for agents."""
    if session.proposal:
        return session.proposal.recommended_action.get("action") == SET_ASIDE
    decided = None if session.visit or session.end else session.work.decided
    return decided is not None and decided.action.get("action") == SET_ASIDE
