"""Ready-made `on_proposal` callbacks, and the code that puts a proposal to a callback."""

import logging
from typing import TYPE_CHECKING

from orchestrator.core.context.config import OnProposal
from orchestrator.core.errors import Refused
from orchestrator.core.proposals import (
    AutonomyLevel,
    OrchestratorProposal,
    ProposalDecision,
    ProposalResponse,
    action_after,
)
from orchestrator.core.session import Session

if TYPE_CHECKING:
    from orchestrator.client.client import Client

log = logging.getLogger("greenloop")


def auto_approve(proposal: OrchestratorProposal) -> ProposalResponse | None:
    """Approves every proposal but one to open a protected file or to loosen a gate, which is left for a person."""
    return None if proposal.needs_a_person else ProposalResponse(decision=ProposalDecision.APPROVED)


def log_and_approve(proposal: OrchestratorProposal) -> ProposalResponse | None:
    """Logs the proposal, and then does as `auto_approve`."""
    log.info("Proposal %s: %r %r", proposal.id, proposal.reasoning, proposal.recommended_action)
    return auto_approve(proposal)


def reject_all(proposal: OrchestratorProposal) -> ProposalResponse:
    return ProposalResponse(decision=ProposalDecision.REJECTED, reason="Every proposal is rejected.")


def consult(callback: OnProposal, proposal: OrchestratorProposal) -> ProposalResponse | None:
    """Calls a callback and validates its answer. An exception or an invalid answer counts as a rejection."""
    try:
        given = callback(proposal.model_copy(deep=True))
        if given is None:
            return None
        response = ProposalResponse.model_validate(given)
        action_after(proposal, response)
    except Exception as error:
        log.exception("The callback failed, so proposal %s is rejected", proposal.id)
        return ProposalResponse(
            decision=ProposalDecision.REJECTED, reason=f"The callback failed: {type(error).__name__}."
        )
    return response


class ProposalAsker:
    """Puts each proposal to a callback once."""

    def __init__(self, client: "Client") -> None:
        self._client = client
        self._asked: set[str] = set()

    def offer(self, session: Session, callback: OnProposal | None) -> bool:
        """Puts the session's open proposal to the callback. Returns True if that answered it."""
        proposal = session.proposal
        if not callback or not proposal or proposal.id in self._asked or proposal.level is AutonomyLevel.MANUAL:
            return False
        self._asked.add(proposal.id)
        if (response := consult(callback, proposal)) is None:
            return False
        try:
            self._client.respond(proposal.id, response)
        except Refused as refused:
            log.warning("Your answer was not taken. %s", refused)
        return True
