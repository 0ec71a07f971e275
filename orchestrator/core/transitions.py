"""Transitions: how a session moves through its workflow, by routes, counters, retries and gates."""

from orchestrator.core.commands import Command, SetAlarm
from orchestrator.core.endings import Call, Verdict
from orchestrator.core.errors import InvalidState, Refused
from orchestrator.core.proposals import (
    AutonomyLevel,
    OrchestratorProposal,
    ProposalDecision,
    ProposalResponse,
    action_after,
    automatic_response,
    in_force,
)
from orchestrator.core.session import End, Hold, Session, Visit
from orchestrator.core.work import Decided, Work
from orchestrator.core.workflow.actions import PERSON
from orchestrator.core.workflow.model import DONE, ESCALATE, IDLE, STUCK, Route

_PROPOSAL = "proposal"
"""The name under which a step may leave the question for a gate that follows it. The next verdict drops it."""


def advance(session: Session, step: str, verdict: Verdict) -> Session:
    """Takes a step's output, and follows the route of its outcome."""
    data = {name: value for name, value in session.data.items() if name != _PROPOSAL}
    note = verdict.note or session.note
    if session.spec.workflow.step(step).does.user_code:
        session = session.but(data=data, user_data=session.user_data | verdict.output, note=note)
    else:
        session = session.but(data=data | verdict.output, note=note)
    try:
        route = session.spec.workflow.route(*verdict.routed_as or (step, verdict.outcome))
    except InvalidState as error:
        # A new visit, so that a retry does the step again rather than replay its journal.
        return enter(session, step).but(hold=Hold(kind="fault", reason=str(error)))
    return enter(session, route.exhausted) if verdict.final and route.count else _follow(session, route)


def enter(session: Session, target: str) -> Session:
    """Moves the session to a step, or to one of the targets that are not steps."""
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
    if step.does.restarts:
        return session.but(
            counters={name: n for name, n in session.counters.items() if name == workflow.escalation.count},
            data={name: value for name, value in session.data.items() if name not in step.does.forgets},
        )
    return open_gate(session) if step.agent == PERSON else session


def finish(session: Session, end: End) -> Session:
    return session.but(end=end, visit=None, hold=None, proposal=None, cancelling=False)


def open_gate(session: Session, may_act: bool = True) -> Session:
    """Opens a gate's proposal, and answers it if the level of autonomy allows.

    An open proposal is put again, under settings that may have changed.
    """
    assert session.visit and session.step
    if session.visit.asked and session.proposal:
        return _open_within(session, session.proposal, session.proposal.id, may_act)
    own = OrchestratorProposal(reasoning=session.step.gate, context_summary=session.note, level=session.step.autonomy)
    # The step before may have put the question more exactly.
    asked = OrchestratorProposal.model_validate(session.data.get(_PROPOSAL) or own)
    session = _open(session, asked, f"{session.id}.{session.visit.number}", session.ceiling)
    response = automatic_response(session.ceiling, asked)
    return answer(session, response, by="autonomy") if response and may_act else session


def ask(session: Session, call: str, asked: OrchestratorProposal) -> Session:
    """Opens a proposal from the middle of a step, which holds no worker until it has the answer."""
    assert session.visit
    id = f"{session.id}.{session.visit.number}.{session.version}"
    return _open_within(session.but(visit=session.visit.but(asked=call, answer=None)), asked, id)


def answer(session: Session, response: ProposalResponse, by: str) -> Session:
    """Closes the open proposal. A gate follows its route, and a step that asked goes on with the answer."""
    assert session.visit and session.proposal
    visit, proposal = session.visit, session.proposal
    decided = Decided(
        proposal=proposal.id,
        decision=response.decision.value,
        action=action_after(proposal, response),
        reason=response.reason,
        by=by,
        at=session.updated,
    )
    outcome = "rejected" if response.decision is ProposalDecision.REJECTED else "approved"
    session = session.but(proposal=None, hold=None)
    if visit.asked:
        if proposal.opens_file and outcome == "approved":
            opened = (*session.work.opened, str(proposal.recommended_action["path"]))
            session = session.but(data=session.data | Work(opened=opened).output())
        return session.but(visit=visit.but(answer=decided, alarm=None))
    note = f"{session.note} The proposal was {outcome} ({by}). {response.reason}".strip()
    return advance(session, visit.step, Work(decided=decided).verdict(outcome, note))


def answer_by_retry(session: Session, advice: str, by: str) -> Session:
    """Answers the open proposal for a retry, which passes a gate but grants nothing that an agent has asked for."""
    assert session.visit
    if session.visit.asked:
        return answer(session, ProposalResponse(decision=ProposalDecision.REJECTED, reason=advice), by)
    return answer(session, ProposalResponse(decision=ProposalDecision.APPROVED), by)


def set_time_limit(session: Session, commands: list[Command]) -> Session:
    """Sets the alarm at which the open proposal times out, if it needs one."""
    proposal = session.proposal
    if proposal is None or proposal.expires is None or session.visit is None:
        return session
    if session.visit.alarm == (alarm := f"{proposal.id}@{proposal.expires}"):
        return session
    commands.append(SetAlarm(alarm, proposal.expires))
    return session.but(visit=session.visit.but(alarm=alarm))


def time_out(session: Session, alarm: str) -> Session | None:
    assert session.visit and session.proposal
    if session.visit.alarm != alarm or session.proposal.expires is None:
        return None
    response = ProposalResponse(decision=ProposalDecision.REJECTED, reason="Nobody answered in time.")
    return answer(session, response, by="time-out")


def interpose(session: Session, call: Call) -> Session:
    """Queues a client's call, to be made once the turn in hand is over."""
    visit = session.visit
    if visit is None:
        raise Refused(f"{session.id} has no conversation under way.")
    if session.hold and session.hold.kind != "backoff":
        raise Refused(f"{session.id} is {session.status}: {session.hold.reason}")
    if visit.interposed or (visit.call and visit.call.despite_pause):
        raise Refused(f"{session.id} is being curated already.")
    return session.but(visit=visit.but(interposed=call))


def take_interposed(session: Session) -> Session:
    """Starts a client's queued call, if the turn in hand is over.

    It displaces a call of the step's own, which the step makes again if it needs to.
    """
    visit = session.visit
    if visit is None or visit.interposed is None or visit.token:
        return session
    if session.hold:
        return session if session.hold.kind == "backoff" else session.but(visit=visit.but(interposed=None))
    return session.but(visit=visit.but(call=visit.interposed, interposed=None, faults=0))


def _open_within(session: Session, asked: OrchestratorProposal, id: str, may_act: bool = True) -> Session:
    """Opens a proposal that a step asked for. All but a plan's, for configuration files, always wait for a person.

    The curator has applied its own ceiling before it asks.
    """
    if asked.configures:
        asked = asked.but(level=AutonomyLevel.AUTONOMOUS)
        session, response = _open(session, asked, id, session.ceiling), automatic_response(session.ceiling, asked)
        return answer(session, response, by="autonomy") if response and may_act else session
    ceiling = session.ceiling if asked.needs_a_person else AutonomyLevel.COLLABORATIVE
    return _open(session, asked.but(level=AutonomyLevel.COLLABORATIVE), id, ceiling)


def _open(session: Session, asked: OrchestratorProposal, id: str, ceiling: AutonomyLevel) -> Session:
    expires = None
    if session.context and (seconds := session.context.settings.proposal_timeout):
        expires = (session.proposal and session.proposal.expires) or session.updated + seconds
    proposal = asked.but(id=id, session=session.id, level=in_force(ceiling, asked.level), expires=expires)
    return session.but(proposal=proposal, hold=Hold(kind="person", reason=proposal.reasoning))


def _follow(session: Session, route: Route) -> Session:
    """Takes a route, or its `exhausted` target once its limit is reached."""
    if route.count is None or route.limit is None:
        return enter(session, route.to)
    taken = session.counters.get(route.count, 0)
    last = session.work.failures[-route.same_failures :] if route.same_failures else ()
    limit = session.context.settings.limits.get(route.count, route.limit) if session.context else route.limit
    if taken >= limit or (len(last) == route.same_failures and len(set(last)) == 1):
        return enter(session, route.exhausted)
    return enter(session.but(counters=session.counters | {route.count: taken + 1}), route.to)
