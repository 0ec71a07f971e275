"""Proposals: the decisions that are put to a person, and the levels of autonomy that say which are."""

from enum import StrEnum
from typing import Literal

from pydantic import JsonValue, ValidationError

from orchestrator.core.context.edits import EDITS
from orchestrator.core.errors import InputError, Refused
from orchestrator.core.frozen import Frozen
from orchestrator.core.tool import Tool, mistakes
from orchestrator.core.validation import UserRecord

OPEN_FILE = "open a protected file"
CONFIGURE = "open configuration files to this task"
LOOSEN = "loosen a gate"
SET_ASIDE = "leave the task to a person"


class AutonomyLevel(StrEnum):
    MANUAL = "manual"
    COLLABORATIVE = "collaborative"
    AUTONOMOUS = "autonomous"


class OrchestratorState(StrEnum):
    IDLE = "idle"
    RUNNING = "running"
    PAUSING = "pausing"
    STOPPED = "stopped"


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
    decision: ProposalDecision | None = None
    """The answer. None while the proposal is open, and where it was only reported."""
    level: AutonomyLevel = AutonomyLevel.AUTONOMOUS
    """The highest level of autonomy that this action allows; once the proposal is open, the level in force."""
    reject_unattended: bool = False
    """True if, under an autonomous ceiling, it is rejected rather than left waiting for a person."""
    expires: float | None = None

    @property
    def opens_file(self) -> bool:
        return self.recommended_action.get("action") == OPEN_FILE

    @property
    def configures(self) -> bool:
        return self.recommended_action.get("action") == CONFIGURE

    @property
    def sets_aside(self) -> bool:
        """True if to approve it is to skip the task, and to reject it is to have the task planned again."""
        return self.recommended_action.get("action") == SET_ASIDE

    @property
    def needs_a_person(self) -> bool:
        """True if no level of autonomy, and no callback that approves everything, may answer it."""
        return self.recommended_action.get("action") in (OPEN_FILE, LOOSEN)


class ProposalResponse(UserRecord):
    decision: ProposalDecision
    modified_action: dict[str, JsonValue] | None = None
    reason: str = ""


class Fix(Tool):
    """What a person may tell the agents at an escalation or a gate."""

    fix: str = ""
    cause: Literal["rules", "test", "code"] = "code"


def action_schema(proposal: OrchestratorProposal) -> type[Tool]:
    """The model of the fields in a proposal's action that an answer may change."""
    if proposal.needs_a_person or proposal.configures:
        return Tool
    return EDITS.get(str(proposal.recommended_action.get("action")), Fix)


def action_after(proposal: OrchestratorProposal, response: ProposalResponse) -> dict[str, JsonValue]:
    """The proposal's action, as the response modifies it. Raises `InputError` if its schema does not allow that."""
    action, schema = proposal.recommended_action, action_schema(proposal)
    if response.decision is ProposalDecision.MODIFIED and not response.modified_action:
        raise Refused("A modified answer needs a modified_action.")
    if response.decision is ProposalDecision.REJECTED or not response.modified_action:
        return action
    for name, value in response.modified_action.items():
        if name not in schema.model_fields and (name, value) not in action.items():
            raise InputError(f'"{name}" cannot be changed. What can: {", ".join(schema.model_fields) or "nothing"}.')
    try:
        schema.model_validate(action | response.modified_action)
    except ValidationError as error:
        raise InputError(f"The modified action is not valid. {mistakes(error)}") from None
    return action | response.modified_action


def in_force(ceiling: AutonomyLevel, asked: AutonomyLevel) -> AutonomyLevel:
    """The lower of two levels of autonomy."""
    return min(ceiling, asked, key=list(AutonomyLevel).index)


def automatic_response(ceiling: AutonomyLevel, proposal: OrchestratorProposal) -> ProposalResponse | None:
    """The answer that needs no person, if there is one."""
    if in_force(ceiling, proposal.level) is AutonomyLevel.AUTONOMOUS:
        return ProposalResponse(decision=ProposalDecision.APPROVED)
    if ceiling is AutonomyLevel.AUTONOMOUS and proposal.reject_unattended:
        return ProposalResponse(decision=ProposalDecision.REJECTED, reason="It needs a person.")
    return None
