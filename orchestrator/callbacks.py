"""Ready-made answers to proposals. Only a person opens a protected file, so those that approve leave that open."""

import logging

from orchestrator.core.autonomy import OrchestratorProposal, ProposalDecision, ProposalResponse, action_after
from orchestrator.core.curation import OnProposal

log = logging.getLogger("greenloop")


def auto_approve(proposal: OrchestratorProposal) -> ProposalResponse | None:
    return None if proposal.opens_file else ProposalResponse(decision=ProposalDecision.APPROVED)


def log_and_approve(proposal: OrchestratorProposal) -> ProposalResponse | None:
    log.info("Proposal %s: %r %r", proposal.id, proposal.reasoning, proposal.recommended_action)
    return auto_approve(proposal)


def reject_all(proposal: OrchestratorProposal) -> ProposalResponse:
    return ProposalResponse(decision=ProposalDecision.REJECTED, reason="Every proposal is rejected.")


def consult(callback: OnProposal, proposal: OrchestratorProposal) -> ProposalResponse | None:
    """A callback that raises, or whose answer is not valid, rejects."""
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
