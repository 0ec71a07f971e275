"""A session's attempts, as its history tells them."""

from collections.abc import Iterable, Sequence

from orchestrator.core.decide import decide
from orchestrator.core.endings import Call
from orchestrator.core.events import Event, Interposed, LeaseLost, StepCompleted
from orchestrator.core.frozen import Frozen
from orchestrator.core.session import Session


class PastAttempt(Frozen):
    token: str
    step: str
    call: str | None
    """The action, where this was another agent's turn within the step."""
    outcome: str
    verdict: bool
    """Whether it ended its step, rather than pause, hand over or break."""
    note: str
    queued: float
    began: float
    ended: float
    usd: float | None
    """None for a lost one, which could not say. The session's total has it all the same."""


def dispatched_at(token: str) -> float:
    return int(token.partition("-")[2], 16) / 1000


def outcome_of(event: Event) -> str:
    """For an event that ends an attempt."""
    if isinstance(event, StepCompleted):
        return event.ending.outcome if event.ending.kind == "verdict" else event.ending.kind
    return "lost" if isinstance(event, LeaseLost) else "revoked"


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
    """By their tokens, the attempts that were another agent's turn within a step."""
    found: dict[str, Call] = {}
    if any(isinstance(each, Interposed) or outcome_of(each) == "call" for each in history):
        session = None
        for event in history:
            session = decide(session, event).session
            if (visit := session.visit) and visit.token and visit.call:
                found[visit.token] = visit.call
    return found


def attempts(history: Sequence[Event], current_step: str | None) -> list[PastAttempt]:
    events = [event for event in history if isinstance(event, StepCompleted | LeaseLost)]
    found, called = [], calls(history)
    for place, event in enumerate(events):
        queued, call = dispatched_at(event.token), called[event.token].action if event.token in called else None
        known = {"token": event.token, "call": call, "outcome": outcome_of(event), "queued": queued, "ended": event.at}
        if isinstance(event, LeaseLost):
            # A lost step is tried again, so the next that completes has its name.
            step = next((each.step for each in events[place:] if isinstance(each, StepCompleted)), current_step)
            known |= {"step": step or "unknown", "note": "Its worker was lost.", "began": queued, "usd": None}
            known["verdict"] = False
        else:
            ending = event.ending
            note = ending.note if ending.kind == "verdict" else "" if ending.kind == "call" else ending.reason
            began = queued if event.seconds is None else max(queued, event.at - event.seconds)
            known |= {"step": event.step, "note": note, "began": began, "usd": event.usd}
            known["verdict"] = ending.kind == "verdict" and call is None
        found.append(PastAttempt.model_validate(known))
    return found
