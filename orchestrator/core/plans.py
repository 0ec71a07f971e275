"""What the step `draft-list` takes and asks. The list that it drafts is its task's `Work.plan`."""

from collections.abc import Mapping
from typing import Any

from orchestrator.core.proposals import OrchestratorProposal

DRAFT_LIST = "draft-list"
ANSWER = "answer the planner's questions"


def may_ask(input: Mapping[str, Any]) -> bool:
    """True if the job says that a person is there to answer. A form and `submit --input` can send only text."""
    return input.get("ask") in (True, "true")


def questions_in(proposal: OrchestratorProposal) -> list[str]:
    """The planner's questions, if that is what the proposal puts."""
    asked = proposal.recommended_action.get("questions")
    return [*map(str, asked)] if proposal.recommended_action.get("action") == ANSWER and isinstance(asked, list) else []
