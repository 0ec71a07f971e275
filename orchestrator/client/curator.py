"""`Client.curate`: runs the curator on demand, and waits for its result."""

import time
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

from orchestrator.client.callbacks import ProposalAsker
from orchestrator.client.waiter import tasks_in_flight
from orchestrator.core.context.config import OrchestratorConfig, OrchestratorResult, StepReader, StepResult
from orchestrator.core.decide import decide
from orchestrator.core.endings import Call, Verdict
from orchestrator.core.errors import Refused
from orchestrator.core.events import Interposed
from orchestrator.core.proposals import OrchestratorState
from orchestrator.core.session import Session
from orchestrator.core.settings import CuratorSettings
from orchestrator.core.workflow.actions import CURATOR
from orchestrator.store import sessions
from orchestrator.views.watch import POLL_SECONDS, waits_on_a_held_run

if TYPE_CHECKING:
    from orchestrator.client.client import Client


def curate(client: "Client", id: str, config: OrchestratorConfig, timeout: float | None) -> OrchestratorResult:
    session = client.session(id)
    if session.board and len(tasks := tasks_in_flight(client, session)) == 1:
        session = tasks[0]
    _refuse_if_held(session)
    visit = None if session.board else session.visit
    if not (session.context and visit and sessions.has_journal(client.store, session.id, visit.number)):
        raise Refused(f"{id} has no conversation under way. Give the id of a task that an agent is working on.")
    if (session.halted or session.hold) and _has_unread_answer(client, session):
        cure = "Resume it first." if session.paused else "Try again once it has gone on."
        raise Refused(f"{session.id} has an answer that its agent has yet to read. {cure}")
    settings = CuratorSettings.model_validate(dict(session.curator) | config.overrides())
    for warning in settings.notices:
        warnings.warn(warning, stacklevel=3)
    data = {"trigger": "demand", "settings": settings.model_dump(mode="json")}
    call = Call(id=sessions.new_id(), agent=CURATOR, action="curate", data=data, despite_pause=True)
    client.start_engine()
    client.request(session.id, Interposed(call=call))
    return _follow(client, session, call, config, _poll(client, session.id, timeout))


def _follow(
    client: "Client", began: Session, call: Call, config: OrchestratorConfig, polled: Iterator[Session]
) -> OrchestratorResult:
    asker, reader = ProposalAsker(client), StepReader(call.id)
    steps: list[StepResult] = []
    for session in polled:
        for step in reader.read(sessions.journal(client.store, session.id, reader.entries_read)):
            steps.append(step)
            if config.on_step:
                config.on_step(step)
        stalled = session.hold and not session.proposal and not session.hold.passes
        stalled = stalled or waits_on_a_held_run(client.store, session)
        if stalled or session.visit is None or call not in (session.visit.call, session.visit.interposed):
            break
        asker.offer(session, config.on_proposal)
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
    """The call's verdict, found by replaying the history, as the session may have gone on to other calls.

    Raises `Refused` if the call was never made.
    """
    made = False
    for event in sessions.history(client.store, session.id, session.version):
        session = decide(session, event).session
        if visit := session.visit:
            made |= visit.call == call
            if visit.returned and visit.returned[0] == call.id:
                return visit.returned[1]
    if not made:
        _refuse_if_held(session)
        raise Refused(f"The conversation of {session.id} ended with its current turn, so nothing was curated.")
    return None


def _poll(client: "Client", id: str, timeout: float | None) -> Iterator[Session]:
    began = time.monotonic()
    while timeout is None or time.monotonic() - began < timeout:
        yield client.session(id)
        client.check_engine()
        time.sleep(POLL_SECONDS)
    raise TimeoutError(f"The curator has not finished with {id} after {timeout:g} s.")


def _refuse_if_held(session: Session) -> None:
    if session.hold and not session.hold.passes:
        raise Refused(f"{session.id} is {session.status}: {session.hold.reason}")


def _has_unread_answer(client: "Client", session: Session) -> bool:
    """True if the step holds an answer that its agent has not read.

    A step keeps one answer at a time, so a proposal of the curator's would have that question asked again.
    """
    answer = session.visit.answer if session.visit else None
    return answer is not None and all(
        entry.get("decided", {}).get("proposal") != answer.proposal
        for entry in sessions.journal(client.store, session.id)
    )
