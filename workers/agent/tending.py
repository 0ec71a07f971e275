"""What is done for an agent's context before each of its turns."""

from orchestrator.core.actions import CURATOR
from orchestrator.core.autonomy import ProposalDecision
from workers.agent.conversation import Conversation
from workers.agent.editing import Editor
from workers.agent.turn import GaveUp
from workers.step import Step


def tend(step: Step, conversation: Conversation) -> None:
    """Hands over to the curator if a trigger is due. An overflow that it leaves is cured without it."""
    history, settings = conversation.history, step.session.curator
    while True:
        id = f"{step.attempt.visit.number}.{conversation.length}"
        relief = history.relief() if history.overflowing else None
        if history.overflowing and relief is None:
            raise GaveUp("its conversation outgrew the model's window, and no more of it can be compressed")
        if trigger := history.due(settings):
            step.call(id, CURATOR, "curate", trigger=trigger)
        if relief is None:
            return
        why = (
            f"The {step.definition.agent}'s conversation outgrew the model's window. "
            f"Commits {relief.first} to {relief.last} are to give way to a list of their calls."
        )
        ruling = Editor(step, history, settings, relief=True).put(id, relief, why, "which ends the step unfinished")
        conversation.add({"kind": "relief", "text": f"{why} {ruling.text}"} | ruling.record)
        if ruling.done:
            return
        if ruling.record["proposal"]["decision"] == ProposalDecision.REJECTED:
            raise GaveUp("its conversation outgrew the model's window, and the proposal to compress it was rejected")
