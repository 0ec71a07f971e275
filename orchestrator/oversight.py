"""The client's side of proposals and of the curator. Callbacks run here, in the caller's process."""

import time
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

from orchestrator.callbacks import consult, log
from orchestrator.core.autonomy import AutonomyLevel, OrchestratorState
from orchestrator.core.curation import OnProposal, OrchestratorConfig, OrchestratorResult, StepResult, steps_of
from orchestrator.core.decide import decide
from orchestrator.core.endings import Call, Verdict
from orchestrator.core.errors import Refused
from orchestrator.core.history import Entry
from orchestrator.core.session import Session
from orchestrator.service.waiting import POLL_SECONDS
from orchestrator.store import sessions

if TYPE_CHECKING:
    from orchestrator.client import Client


def state(client: "Client", id: str) -> OrchestratorState:
    session = client.session(id)
    if session.end:
        return OrchestratorState.STOPPED
    if not session.paused:
        return OrchestratorState.RUNNING if session.status == "running" else OrchestratorState.IDLE
    working = any(each.at_work for each in (session, *_tasks(client, session)))
    return OrchestratorState.PAUSING if working else OrchestratorState.IDLE


class Answerer:
    """Puts each proposal to a callback once."""

    def __init__(self, client: "Client", callback: OnProposal | None) -> None:
        self._client, self._callback = client, callback
        self._asked: set[str] = set()

    def offer(self, session: Session) -> bool:
        """Whether an answer was given."""
        proposal = session.proposal
        if not self._callback or not proposal or proposal.id in self._asked or proposal.level is AutonomyLevel.MANUAL:
            return False
        self._asked.add(proposal.id)
        if (response := consult(self._callback, proposal)) is None:
            return False
        try:
            self._client.respond(proposal.id, response)
        except Refused as refused:
            log.warning("Your answer was not taken. %s", refused)
        return True


def attend(client: "Client", id: str, on_proposal: OnProposal, timeout: float | None) -> Session:
    answerer, deadline = Answerer(client, on_proposal), None if timeout is None else time.monotonic() + timeout
    while True:
        answered = False
        for happening in client.watch(id, deadline and max(deadline - time.monotonic(), 0)):
            answered |= answerer.offer(happening.session)
        if not answered:
            return client.session(id)


def curate(client: "Client", id: str, config: OrchestratorConfig, timeout: float | None) -> OrchestratorResult:
    session = client.session(id)
    if session.board and len(tasks := _tasks(client, session)) == 1:
        session = tasks[0]
    _refuse_if_held(session)
    visit = None if session.board else session.visit
    if not (session.context and visit and sessions.has_journal(client.store, session.id, visit.number)):
        raise Refused(f"{id} has no conversation under way. Give the id of a task that an agent is working on.")
    if session.halted and _has_unread_answer(client, session):
        raise Refused(f"{session.id} has an answer that its agent has yet to read. Resume it first.")
    settings = config.over(session.context.settings.curator)
    for warning in settings.warnings:
        warnings.warn(warning, stacklevel=3)
    data = {"trigger": "demand", "settings": settings.model_dump(mode="json")}
    call = Call(id=sessions.new_id(), agent="curator", action="curate", data=data, despite_pause=True)
    client.start_engine()
    client.interpose(session.id, call)
    return _follow(client, session, call, config, _poll(client, session.id, timeout))


def _follow(
    client: "Client", began: Session, call: Call, config: OrchestratorConfig, polled: Iterator[Session]
) -> OrchestratorResult:
    answerer = Answerer(client, config.on_proposal)
    journal: list[Entry] = []
    steps: list[StepResult] = []
    for session in polled:
        journal += sessions.journal(client.store, session.id, len(journal))
        for step in steps_of(journal, call.id)[len(steps) :]:
            steps.append(step)
            if config.on_step:
                config.on_step(step)
        stalled = session.hold and not session.proposal and not _backs_off(session)
        if stalled or session.visit is None or call not in (session.visit.call, session.visit.interposed):
            break
        answerer.offer(session)
    verdict = _verdict(client, began, call)
    finished = verdict is not None and verdict.outcome == "success"
    return OrchestratorResult(
        steps=tuple(steps),
        state=OrchestratorState.IDLE if finished else OrchestratorState.STOPPED,
        assessment=verdict.note if verdict else session.hold.reason if session.hold else session.note,
        total_tool_calls=len(steps),
        succeeded=finished and all(step.success for step in steps),
    )


def _verdict(client: "Client", session: Session, call: Call) -> Verdict | None:
    """From the history, as the session may have gone on to other calls. Raises `Refused` if it was never made."""
    made = False
    for event in sessions.history(client.store, session.id, session.version):
        session = decide(session, event).session
        if visit := session.visit:
            made |= visit.call == call
            if visit.returned and visit.returned[0] == call.id:
                return visit.returned[1]
    if not made:
        _refuse_if_held(session)
        raise Refused(f"The conversation of {session.id} ended with the turn in hand, so nothing was curated.")
    return None


def _poll(client: "Client", id: str, timeout: float | None) -> Iterator[Session]:
    began = time.monotonic()
    while timeout is None or time.monotonic() - began < timeout:
        yield client.session(id)
        client.check_engine()
        time.sleep(POLL_SECONDS)
    raise TimeoutError(f"The curator has not finished with {id} after {timeout:g} s.")


def _refuse_if_held(session: Session) -> None:
    if session.hold and not _backs_off(session):
        raise Refused(f"{session.id} is {session.status}: {session.hold.reason}")


def _has_unread_answer(client: "Client", session: Session) -> bool:
    """A step keeps one answer at a time, so a proposal of the curator's would have that question asked again."""
    answer = session.visit.answer if session.visit else None
    return answer is not None and all(
        entry.get("decided", {}).get("proposal") != answer.proposal
        for entry in sessions.journal(client.store, session.id)
    )


def _backs_off(session: Session) -> bool:
    return session.hold is not None and session.hold.kind == "backoff"


def _tasks(client: "Client", run: Session) -> list[Session]:
    return list(sessions.load_many(client.store, run.board.flights if run.board else ()).values())
