"""A session's past attempts and its path through the workflow, worked out from its history of events."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict

from orchestrator.core.decide import decide
from orchestrator.core.endings import Call
from orchestrator.core.events import Event
from orchestrator.core.session import Session


class PastAttempt(TypedDict):
    """One attempt that has ended. Its times are in seconds since the epoch."""

    token: str
    step: str
    call: str | None
    """The action that was called, if this attempt was another agent's turn within the step."""
    outcome: str
    verdict: bool
    """True if the attempt ended its step, and did not pause, hand over or fail."""
    note: str
    queued: float
    began: float
    ended: float
    usd: float | None
    """The cost. None if the worker was lost before it reported; the session's total includes it all the same."""


def dispatched_at(token: str) -> float:
    """The time at which an attempt was queued, which its fencing token encodes."""
    return int(token.partition("-")[2], 16) / 1000


def outcome_of(event: Event) -> str:
    """The word for how an event ended an attempt: the verdict's outcome, or else the kind of ending."""
    if event.kind == "step-completed":
        return event.ending.outcome if event.ending.kind == "verdict" else event.ending.kind
    return "lost" if event.kind == "lease-lost" else "revoked"


def path(session: Session, history: Iterable[Event]) -> list[str]:
    """The steps that a task has been at, in order, and then its end."""
    steps: list[str] = []
    before = None
    for event in () if session.board else history:
        after = decide(before, event).session
        if after.visit and (before is None or before.visits != after.visits):
            steps.append(after.visit.step)
        before = after
    return [*steps, *filter(None, [session.end])]


def calls(history: Sequence[Event]) -> dict[str, Call]:
    """The calls to other agents within steps, by the token of the attempt that served each."""
    found: dict[str, Call] = {}
    if any(each.kind == "interposed" or outcome_of(each) == "call" for each in history):
        session = None
        for event in history:
            session = decide(session, event).session
            if (visit := session.visit) and visit.token and visit.call:
                found[visit.token] = visit.call
    return found


def attempts(history: Sequence[Event], called: Mapping[str, Call], current_step: str | None) -> list[PastAttempt]:
    """The attempts that have ended, oldest first. `called` is what `calls` returns."""
    found: list[PastAttempt] = []
    step = current_step or "unknown"
    # Backwards, as a lost step is tried again, and so the next that completes has its name.
    for event in reversed(history):
        if event.kind == "step-completed":
            step, ending, seconds, usd = event.step, event.ending, event.seconds, event.usd
            note = ending.note if ending.kind == "verdict" else "" if ending.kind == "call" else ending.reason
            verdict = ending.kind == "verdict" and event.token not in called
        elif event.kind == "lease-lost":
            note, verdict, seconds, usd = "Its worker was lost.", False, None, None
        else:
            continue
        queued = dispatched_at(event.token)
        found.append(
            PastAttempt(
                token=event.token,
                step=step,
                call=called[event.token].action if event.token in called else None,
                outcome=outcome_of(event),
                verdict=verdict,
                note=note,
                queued=queued,
                began=queued if seconds is None else max(queued, event.at - seconds),
                ended=event.at,
                usd=usd,
            )
        )
    return found[::-1]
