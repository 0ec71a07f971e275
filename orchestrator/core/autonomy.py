"""Proposals: the decisions that a person may want, and how much of them is left to one."""

from enum import StrEnum

from pydantic import JsonValue

from orchestrator.core.frozen import Frozen


class AutonomyLevel(StrEnum):
    MANUAL = "manual"
    COLLABORATIVE = "collaborative"
    AUTONOMOUS = "autonomous"


class ProposalDecision(StrEnum):
    APPROVED = "approved"
    REJECTED = "rejected"
    MODIFIED = "modified"


class OrchestratorProposal(Frozen):
    id: str = ""
    session: str = ""
    reasoning: str
    recommended_action: dict[str, JsonValue] = {}
    alternatives: tuple[dict[str, JsonValue], ...] = ()
    context_summary: str = ""
    level: AutonomyLevel = AutonomyLevel.AUTONOMOUS
    """The most that this action asks for; once the proposal is open, the level in force."""
    reject_unattended: bool = False
    """It needs a person, and under an autonomous ceiling is rejected rather than left waiting for one."""


class ProposalResponse(Frozen):
    decision: ProposalDecision
    modified_action: dict[str, JsonValue] | None = None
    reason: str = ""


def in_force(ceiling: AutonomyLevel, asked: AutonomyLevel) -> AutonomyLevel:
    return min(ceiling, asked, key=list(AutonomyLevel).index)


def unattended_response(ceiling: AutonomyLevel, proposal: OrchestratorProposal) -> ProposalResponse | None:
    """The answer that needs no person, if there is one."""
    if in_force(ceiling, proposal.level) is AutonomyLevel.AUTONOMOUS:
        return ProposalResponse(decision=ProposalDecision.APPROVED)
    if ceiling is AutonomyLevel.AUTONOMOUS and proposal.reject_unattended:
        return ProposalResponse(decision=ProposalDecision.REJECTED, reason="It needs a person.")
    return None
