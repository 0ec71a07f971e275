"""The view of one session, which `greenloop show`, the API and the session's page share."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any

from orchestrator.core import empty_commit
from orchestrator.core.attempts import attempts, calls, path
from orchestrator.core.endings import Call, Verdict
from orchestrator.core.events import Answered, Cancelled, Event, Retried, StepCompleted, TakenOver
from orchestrator.core.evidence import Evidence
from orchestrator.core.jobs import is_url
from orchestrator.core.session import Session
from orchestrator.core.tasklist import TaskKey
from orchestrator.core.text import one_line
from orchestrator.core.work import GuardBlock
from orchestrator.core.workflow.actions import CURATOR
from orchestrator.store import ledger, sessions
from orchestrator.store.connection import Store
from orchestrator.views.branch import Branches
from orchestrator.views.watch import describe_event

RESUMED_FROM = "resumed_from"
"""The input that marks a session as started from chat. Its value is the session that it continues, or None."""
LONGEST_SUMMARY, READ_AT_ONCE = 500, 50


def timing_and_summary(store: Store, session: Session) -> dict[str, Any]:
    resumed_from = session.spec.input.get(RESUMED_FROM)
    ended = datetime.fromtimestamp(session.updated, UTC).isoformat(timespec="seconds")
    return {
        "session_id": session.id,
        "status": session.status,
        "summary": summary(store, session),
        "completed_at": ended if session.over else None,
        "is_resumed": bool(resumed_from),
        "resumed_from": resumed_from,
        "duration_secs": round((session.updated if session.over else store.now()) - session.created, 3),
    }


def summary(store: Store, session: Session) -> str:
    """A session in one line: its agents' summaries once it is done, and its title until then."""
    said = ""
    for part in _parts(store, session) if session.status == "done" else ():
        said = " ".join(f"{said} {part.data.get('summary') or ''}".split())
        if len(said) > LONGEST_SUMMARY:
            break
    return one_line(said, LONGEST_SUMMARY) or session.spec.title


def _parts(store: Store, session: Session) -> Iterator[Session]:
    if session.board is None:
        yield session
        return
    ids = sessions.tasks_of(store, session.id)
    for at in range(0, len(ids), READ_AT_ONCE):
        yield from sessions.load_many(store, ids[at : at + READ_AT_ONCE]).values()


def is_outdated(session: Session, details: Mapping[TaskKey, str]) -> bool:
    """True if a task's details have been edited since its session read them.

    `details` has those of each task in the list.
    """
    if (task := session.spec.task) is None:
        return False
    taken = session.work.details
    used = task.details if taken is None else taken
    return details.get(task.key, used) != used


def whole_text(session: Session) -> str:
    """A task's first line and its details, as its agents were last given them."""
    if (task := session.spec.task) is None:
        return session.spec.title
    details = task.details if session.work.details is None else session.work.details
    return f"{task.text}\n{details}".strip()


def commands_to_take(session: Session, is_default: bool = False) -> tuple[str, str]:
    """The commands that read the work on a session's branch, and that merge it. A default branch goes unnamed."""
    branch = session.spec.branch
    if is_url(session.spec.repo or ""):
        return f"git fetch origin {branch} && git log -p HEAD..FETCH_HEAD", "git merge FETCH_HEAD"
    began_empty = session.board and session.board.orders.base == empty_commit.ID
    return (
        f"git log -p {'' if began_empty else 'HEAD..'}{branch}",
        f"greenloop apply{'' if is_default else f' {branch}'}",
    )


def needs_a_person(session: Session) -> bool:
    """True if the session cannot go on without a person.

    That is false of a run that only waits for its tasks, as it is they that need one.
    """
    return session.status in ("waiting", "failed") and bool(session.run or session.visit)


def is_preparing(run: Session) -> bool:
    """True if a run has yet to hand its tasks the settings that it is reading, which wakes those that are held."""
    if run.board is None or run.end:
        return False
    return run.board.unprepared or bool(run.step and run.step.does.role != "picks" and not run.board.serving)


def why(session: Session) -> str:
    """The reason that a session is not done, or else its last step's note."""
    return session.reason or session.note


def delay(session: Session) -> str:
    """What a session that counts as running waits for before it tries its step again. Empty if it does not wait."""
    hold = session.hold
    return one_line(hold.reason, 300) if hold and hold.kind == "backoff" and session.status == "running" else ""


def attempt_state(store: Store, session: Session) -> str:
    """Where the session's attempt is: with a worker, in a queue, or with its run. Empty if it has none."""
    if session.token is None:
        return ""
    if not session.at_work:
        return "waits for its run"
    return "under way" if sessions.is_claimed(store, session.id) else "waits for a worker"


def has_given_up(task: Session) -> bool:
    """True if the task is stuck, or waits for a person about something that holds up no other task."""
    return task.end == "stuck" or bool(task.hold and task.hold.kind in ("person", "task-budget"))


def diagnosis(session: Session) -> str:
    """Why a task is not done, with all that its agents found, for someone who cannot look into the session."""
    work, fix = session.work, session.proposal.recommended_action.get("fix") if session.proposal else None
    parts = [why(session), work.diagnosis, *work.feedback[-1:], f"Proposed fix: {fix}" if fix else ""]
    return "\n\n".join(part for at, part in enumerate(parts) if part and not any(part in each for each in parts[:at]))


def session_view(store: Store, session: Session) -> dict[str, Any]:
    """The session in full, as `greenloop show --json` prints it."""
    if session.user_data:
        # A client's copy has the user's names among greenloop's own.
        session = sessions.load(store, session.id)
    work, functions = session.work, session.spec.workflow.doing("function")
    events = sessions.history(store, session.id)
    endings = [(event.step, event.ending) for event in events if event.kind == "step-completed"]
    outputs = [(step, ending.output) for step, ending in endings if ending.kind == "verdict" and step not in functions]
    called = calls(events)
    blocks = [GuardBlock.model_validate(block) for _, output in outputs for block in output.get("guard_blocks", ())]
    return {
        "id": session.id,
        "title": session.spec.title,
        "text": whole_text(session),
        "workflow": session.spec.workflow.name,
        **timing_and_summary(store, session),
        "exact_status": Branches(store).status(session),
        "step": session.visit.step if session.visit else None,
        "agent": session.agent,
        **({"pull_request": address} if (address := session.run_data.pull_request) else {}),
        "key": session.spec.key,
        "run": session.run,
        "branch": session.spec.branch,
        "commit": session.run_data.landed if session.board else work.commit,
        "reason": session.reason,
        "notices": list(session.notices),
        "counters": session.counters,
        "usage": ledger.usage(store, session.id),
        "history": [
            {"at": event.at, "step": described[0], "note": described[1]}
            for event in events
            if (described := _history_line(event, called))
        ],
        "attempts": attempts(events, called, session.visit.step if session.visit else None),
        "path": path(session, events),
        "plan": work.plan or work.design,
        "notes": work.notes,
        "interface": work.interface,
        "remarks": work.remarks,
        "verdicts": [
            _verdict(step, review, ending)
            for step, ending in endings
            if ending.kind == "verdict" and step not in functions
            if (review := ending.output.get("reviews", {}).get(step))
        ],
        "feedback": list(work.feedback),
        "rejection": work.rejection,
        "disputes": [dispute.model_dump() for dispute in work.disputes],
        "guard_blocks": [block.model_dump() for block in dict.fromkeys(blocks)],
        "evidence": work.proof,
        "diagnosis": work.diagnosis,
        "proposal": session.proposal.model_dump(mode="json") if session.proposal else None,
        "decided": session.data.get("decided"),
        "diff": b"".join(sessions.blob(store, patch) for patch in work.patches).decode(errors="backslashreplace"),
    } | _user_data(session)


def evidence_of(store: Store, session: Session) -> Evidence | None:
    """The test results that a task's change was last judged on."""
    stored = sessions.blob(store, session.work.evidence)
    return Evidence.model_validate_json(stored) if stored else None


def calls_of(store: Store, id: str) -> dict[str, Call]:
    """The calls that a session's steps have made to other agents, by the token of the attempt that served each."""
    return calls(sessions.history(store, id))


def _verdict(step: str, review: dict[str, Any], ending: Verdict) -> dict[str, Any]:
    told = {"step": step, "verdict": review["verdict"], "feedback": review["feedback"]}
    # Format 2 says only in the step's note why a PASS did not count.
    overruled = review.get("overruled", ending.note) if review["verdict"] == "PASS" and ending.outcome == "fail" else ""
    return told | {name: text for name, text in (("summary", review.get("summary")), ("overruled", overruled)) if text}


def verdict_text(step: str, review: Mapping[str, Any]) -> str:
    """A reviewer's verdict with all that it said, as text."""
    word = f"Its PASS did not count. {review['overruled']}" if review.get("overruled") else review["verdict"]
    return "\n".join(filter(None, [f"{step}: {word} {review['feedback']}".strip(), review.get("summary")]))


def _user_data(session: Session) -> dict[str, Any]:
    if session.spec.repo:
        return {"data": session.user_data} if session.user_data else {}
    return {"data": session.data | session.user_data}


def _history_line(event: Event, called: dict[str, Call]) -> tuple[str, str] | None:
    match event:
        case StepCompleted():
            described, call = describe_event(event), called.get(event.token)
            # A test run that an agent asked for is listed under its step, and the curator under its own name.
            return (CURATOR, described[1]) if described and call and call.agent == CURATOR else described
        case Answered():
            return "proposal", f"{event.response.decision.value} by {event.by}. {event.response.reason}".strip()
        case Retried():
            return "retry", f"By {event.by}. {event.advice}".strip()
        case Cancelled():
            return "cancel", event.reason
        case TakenOver():
            return "takeover", f"The owner's fix landed as {event.commit[:10]}."
    return describe_event(event)
