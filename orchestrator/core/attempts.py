"""A session's attempts, as its history tells them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TypedDict

from orchestrator.core.decide import decide
from orchestrator.core.endings import Call
from orchestrator.core.events import Event
from orchestrator.core.session import Session


class PastAttempt(TypedDict):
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
    """By their tokens, the attempts that were another agent's turn within a step."""
    found: dict[str, Call] = {}
    if any(each.kind == "interposed" or outcome_of(each) == "call" for each in history):
        session = None
        for event in history:
            session = decide(session, event).session
            if (visit := session.visit) and visit.token and visit.call:
                found[visit.token] = visit.call
    return found


def attempts(history: Sequence[Event], called: Mapping[str, Call], current_step: str | None) -> list[PastAttempt]:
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
