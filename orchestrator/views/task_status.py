"""A task's status, worked out in one place for every view of a run."""

from typing import Literal

from orchestrator.core.session import Session, Status
from orchestrator.core.tasklist.model import State

TaskStatus = Status | Literal["split", "dropped", "blocked", "open"]
ReportedStatus = Literal["done", "stuck", "waiting", "blocked", "open"]
"""The shorter vocabulary of `run --json` and `Client.report`."""
BLOCKED_BECAUSE = "It depends on a task that is not done."
TICKED_ELSEWHERE = "It is ticked in the list, but this run did not finish it."
DROPPED = "It has landed, and was taken back."


def task_status(
    session: Session | None, mark: State | None, is_blocked: bool, is_dropped: bool = False, run_is_paused: bool = False
) -> TaskStatus:
    """The status of a task, from its latest session, its mark in the list, and whether a dependency holds it up.

    The session decides, because a run reads its list again only when it has a free slot, so a mark may be out of date.
    The exception is a tick, which outranks a session that gave up or waits: someone else has finished that task.
    """
    if session is None:
        return "blocked" if is_blocked else mark or "open"
    if session.end == "done":
        return "dropped" if is_dropped else "split" if session.work.is_split else "done"
    if session.status == "running":
        return "paused" if run_is_paused and not session.at_work else "running"
    return "done" if mark == "done" and session.status != "paused" else session.status


def as_reported(status: TaskStatus, session: Session | None, mark: State | None) -> ReportedStatus:
    """Translates a status into the shorter vocabulary, in which a task that may still be taken is "open"."""
    match status:
        case "split":
            return mark or "open"
        case "done" if session and session.end != "done":
            # Programs take "done" for proven work, which a tick by hand is not.
            return as_reported(session.status, session, mark)
        case "failed" if session and session.hold and session.hold.kind == "fault":
            return "stuck"
        case "done" | "stuck" | "waiting" | "blocked":
            return status
    return "open"
