"""How a session moves through its workflow: routes, counters, retries and gates."""

from orchestrator.core.autonomy import (
    AutonomyLevel,
    OrchestratorProposal,
    ProposalDecision,
    ProposalResponse,
    in_force,
    unattended_response,
)
from orchestrator.core.endings import Verdict
from orchestrator.core.errors import InvalidState
from orchestrator.core.session import End, Hold, Session, Visit
from orchestrator.core.workflow import DONE, ESCALATE, IDLE, PERSON, STUCK, Route

RESTART = "restart"
_FORGOTTEN_AT_RESTART = {"feedback", "guard_blocks", "reviews", "evidence", "disputes", "rejection", "failures"}


def advance(session: Session, step: str, verdict: Verdict) -> Session:
    """Takes a step's output, and follows the route of its outcome."""
    data = {name: value for name, value in session.data.items() if name != "proposal"}
    session = session.but(data=data | verdict.output, note=verdict.note or session.note)
    try:
        route = session.spec.workflow.route(step, verdict.outcome)
    except InvalidState as error:
        # A new visit, so that a retry does the step again rather than replay its journal.
        return enter(session, step).but(hold=Hold(kind="fault", reason=str(error)))
    return _follow(session, route)


def enter(session: Session, target: str) -> Session:
    workflow = session.spec.workflow
    if target == ESCALATE:
        return _follow(session, workflow.escalation)
    if target in (DONE, STUCK):
        return finish(session, "done" if target == DONE else "stuck")
    if target == IDLE:
        left = Hold(kind="person", reason="It is left to you: tick it in the list once it is done.")
        return session.but(visit=None, hold=None if session.board else left)
    number = session.visits + 1
    session = session.but(visit=Visit(step=target, number=number), visits=number, hold=None, proposal=None)
    step = workflow.step(target)
    if step.action == RESTART:
        return session.but(
            counters={name: n for name, n in session.counters.items() if name == workflow.escalation.count},
            data={name: value for name, value in session.data.items() if name not in _FORGOTTEN_AT_RESTART},
        )
    return open_gate(session) if step.agent == PERSON else session


def finish(session: Session, end: End) -> Session:
    return session.but(end=end, visit=None, hold=None, proposal=None, cancelling=False)


def open_gate(session: Session) -> Session:
    assert session.visit and session.step
    own = OrchestratorProposal(reasoning=session.step.gate, context_summary=session.note, level=session.step.autonomy)
    # The step before may have put the question more exactly.
    asked = OrchestratorProposal.model_validate(session.data.get("proposal") or own)
    ceiling = session.context.settings.autonomy if session.context else AutonomyLevel.COLLABORATIVE
    proposal = asked.but(
        id=f"{session.id}.{session.visit.number}", session=session.id, level=in_force(ceiling, asked.level)
    )
    session = session.but(proposal=proposal, hold=Hold(kind="person", reason=proposal.reasoning))
    response = unattended_response(ceiling, asked)
    return answer(session, response, by="autonomy") if response else session


def answer(session: Session, response: ProposalResponse, by: str) -> Session:
    assert session.visit and session.proposal
    decided = {
        "proposal": session.proposal.id,
        "decision": response.decision.value,
        "action": session.proposal.recommended_action | (response.modified_action or {}),
        "reason": response.reason,
        "by": by,
        "at": session.updated,
    }
    outcome = "rejected" if response.decision is ProposalDecision.REJECTED else "approved"
    note = f"{session.note} The proposal was {outcome} ({by}). {response.reason}".strip()
    verdict = Verdict(outcome=outcome, output={"decided": decided}, note=note)
    return advance(session.but(proposal=None, hold=None), session.visit.step, verdict)


def _follow(session: Session, route: Route) -> Session:
    if route.count is None or route.limit is None:
        return enter(session, route.to)
    taken = session.counters.get(route.count, 0)
    last = session.data.get("failures", [])[-route.same_failures :] if route.same_failures else []
    limit = session.context.settings.limits.get(route.count, route.limit) if session.context else route.limit
    if taken >= limit or (len(last) == route.same_failures and len(set(last)) == 1):
        return enter(session, route.exhausted)
    return enter(session.but(counters=session.counters | {route.count: taken + 1}), route.to)
