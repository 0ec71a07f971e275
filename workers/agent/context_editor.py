"""Puts an edit of an agent's context through the autonomy level: it is made, proposed to a person, or only reported."""

from dataclasses import dataclass
from functools import cached_property

from orchestrator.core.context.edits import LONGEST_SUMMARY, Edit, as_action, from_action
from orchestrator.core.context.history import Entry, History
from orchestrator.core.errors import Refused
from orchestrator.core.proposals import AutonomyLevel, OrchestratorProposal, ProposalDecision
from orchestrator.core.settings import CuratorSettings
from orchestrator.core.text import escape_task_tags, plural
from workers.agent import briefing
from workers.agent.hidden_source_filter import HiddenTestFilter
from workers.agent.proposals import answer_to, propose
from workers.step.context import StepContext


@dataclass(frozen=True)
class EditOutcome:
    """What came of a proposed edit."""

    text: str
    record: Entry
    """The fields for the journal: the proposal, any answer to it, and the edit if it is to be made."""

    @property
    def done(self) -> bool:
        return "edit" in self.record


class ContextEditor:
    """Checks and proposes edits to one history. With `relief`, the edit is the automatic one after an overflow."""

    def __init__(self, step: StepContext, history: History, settings: CuratorSettings, relief: bool = False) -> None:
        self._step, self._history, self._settings, self._relief = step, history, settings, relief

    def propose(self, id: str, edit: Edit, reasoning: str, otherwise: str) -> EditOutcome:
        """Proposes an edit, and raises `Refused` if it is not allowed. `otherwise` says what a rejection leads to."""
        step, history, level = self._step, self._history, self._settings.level
        # A relief is made of words that the agent has been sent already.
        edit = edit if self._relief else self._allowed(edit)
        size = f"{history.tokens:,} of {self._settings.context_tokens:,} tokens"
        proposal = OrchestratorProposal(
            session=step.session.id,
            reasoning=reasoning,
            recommended_action=as_action(edit),
            alternatives=({"action": f"reject, {otherwise}"},),
            context_summary=f"{size}, in {plural(len(history.active), 'commit')}.",
            level=level,
        )
        # After an overflow the agent cannot go on as it was, so to leave it to a person is to wait for one.
        if level is AutonomyLevel.MANUAL and not self._relief:
            said = "Not done: autonomy is manual, so this is reported and left to a person."
            return EditOutcome(said, {"proposal": proposal.model_dump(mode="json")})
        if level is AutonomyLevel.AUTONOMOUS and not answer_to(step, id):
            approved = proposal.but(decision=ProposalDecision.APPROVED)
            return EditOutcome("Done.", {"proposal": approved.model_dump(mode="json")} | history.record(edit))
        decided = propose(step, id, proposal)
        proposal = proposal.but(id=decided.proposal, decision=ProposalDecision(decided.decision))
        record = {"decided": decided.model_dump(), "proposal": proposal.model_dump(mode="json")}
        if proposal.decision is ProposalDecision.REJECTED:
            return EditOutcome(f"Not done: it was rejected. {decided.reason}".strip(), record)
        if decided.action == proposal.recommended_action:
            return EditOutcome("Done.", record | history.record(edit))
        try:
            edit = self._allowed(from_action(decided.action))
        except Refused as refused:
            return EditOutcome(f"Not done, as modified: {refused}", record)
        return EditOutcome("Done, as a person modified it.", record | history.record(edit))

    def _allowed(self, edit: Edit) -> Edit:
        """The edit with hidden tests taken out of its text, which the agent will read.

        Raises `Refused` if not allowed.
        """
        words = {
            name: escape_task_tags(self._hide_tests(text, 2 * LONGEST_SUMMARY))
            for name, text in edit
            if isinstance(text, str)
        }
        try:
            edit = from_action(as_action(edit) | words)
        except ValueError:
            raise Refused("The text is empty or too long, once the lines of hidden tests are taken out.") from None
        self._history.check(edit, self._relief)
        return edit

    @cached_property
    def _hide_tests(self) -> HiddenTestFilter:
        return briefing.hidden_test_filter(self._step) if self._step.hides_tests() else HiddenTestFilter([])
