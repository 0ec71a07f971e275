"""Keeps an agent's context within the model's window, before each model call."""

from orchestrator.core.proposals import ProposalDecision
from orchestrator.core.workflow.actions import CURATOR
from workers.agent.context_editor import ContextEditor
from workers.agent.conversation import Conversation
from workers.agent.model_call import GaveUp
from workers.step.context import StepContext


def curate_if_due(step: StepContext, conversation: Conversation) -> None:
    """Calls the curator if one of its triggers is due.

    If the context still overflows after that, its oldest turns are compressed without a model (see `History.relief`).
    """
    history, settings = conversation.history, step.session.curator
    turns_left = step.context.settings.agent(step.definition.agent).max_turns - conversation.turns
    while True:
        id = f"{step.attempt.visit.number}.{conversation.length}"
        relief = history.relief() if history.overflowing else None
        if history.overflowing and relief is None:
            raise GaveUp("its conversation outgrew the model's window, and no more of it can be compressed")
        if trigger := history.due(settings, turns_left):
            step.call(id, CURATOR, "curate", trigger=trigger)
        if relief is None:
            return
        why = (
            f"The {step.definition.agent}'s conversation outgrew the model's window. "
            f"Commits {relief.first} to {relief.last} are to give way to a list of their calls."
        )
        outcome = ContextEditor(step, history, settings, relief=True).propose(
            id, relief, why, "which ends the step unfinished"
        )
        conversation.add({"kind": "relief", "text": f"{why} {outcome.text}"} | outcome.record)
        if outcome.done:
            return
        if outcome.record["proposal"]["decision"] == ProposalDecision.REJECTED:
            raise GaveUp("its conversation outgrew the model's window, and the proposal to compress it was rejected")
