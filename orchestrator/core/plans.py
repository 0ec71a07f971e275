"""What the step `draft-list` takes and gives, for the worker that drafts a task list and for those who asked."""

from collections.abc import Mapping
from typing import Any

from orchestrator.core.proposals import OrchestratorProposal
from orchestrator.core.work import StepOutputs

DRAFT_LIST = "draft-list"
ANSWER = "answer the planner's questions"


class Draft(StepOutputs):
    """The output of `draft-list`."""

    task_list: str = ""


def may_ask(input: Mapping[str, Any]) -> bool:
    """True if the job says that a person is there to answer. A form and `submit --input` can send only text."""
    return input.get("ask") in (True, "true")


def questions_in(proposal: OrchestratorProposal) -> list[str]:
    """The planner's questions, if that is what the proposal puts."""
    asked = proposal.recommended_action.get("questions")
    return [*map(str, asked)] if proposal.recommended_action.get("action") == ANSWER and isinstance(asked, list) else []
