"""The curator edits another agent's context. It is given that context and nothing else: no workspace, and no test."""

from functools import cached_property

from pydantic import Field

from orchestrator.core.autonomy import AutonomyLevel, OrchestratorProposal, ProposalDecision, in_force
from orchestrator.core.edits import LONGEST_SUMMARY, PROFILES, Branch, Compress, Edit, Inspect, as_action, from_action
from orchestrator.core.endings import Fault, Verdict
from orchestrator.core.errors import Refused
from orchestrator.core.history import Entry
from orchestrator.core.settings import CuratorSettings
from orchestrator.core.text import clip, one_line, plural
from orchestrator.core.tool import Tool, ToolCall
from workers import briefing
from workers.agent import prompt, tools
from workers.agent.conversation import Conversation, Result
from workers.agent.loop import converse, settings_of
from workers.agent.proposing import answer_to, propose
from workers.agent.turn import GaveUp, take_turn
from workers.step import Interrupted, Step, verdict
from workers.workspace.screen import Screen

NAME = "curator"
LONGEST_INSPECTION = 48_000
TRIES = 3


class Assessment(tools.Finish):
    """End your work, once the context needs nothing more."""

    summary: str = Field("", description="How relevant and coherent the context is, and what you did about it.")


def perform(step: Step) -> Verdict:
    """A curator that fails is no reason to stop the agent, so its failures are verdicts."""
    try:
        return verdict("success", clip(Curator(step).work().summary, 4000))
    except GaveUp as gave_up:
        return verdict("stopped", f"The curator stopped: {gave_up}.")
    except Interrupted as interrupted:
        if not isinstance(interrupted.ending, Fault):
            raise
        return verdict("stopped", f"The curator failed: {interrupted.ending.reason}")


class Curator:
    def __init__(self, step: Step) -> None:
        call = step.attempt.visit.call
        assert call
        self._step, self._trigger = step, call.data["trigger"]
        self._settings = CuratorSettings.model_validate(call.data.get("settings") or step.context.settings.curator)
        self._conversation = Conversation(step.attempt, call.id)
        self._history = self._conversation.curated
        self._tools: list[type[Tool]] = [*PROFILES[self._settings.profile], Assessment]

    def work(self) -> Assessment:
        if "system" not in self._history.opening:
            raise GaveUp(f"the step {self._step.name} keeps its context by itself")
        if not self._conversation.opening:
            self._conversation.add(self._opening())
        return converse(self._step, self._conversation, self._tools, self._settings.max_steps, self._use, self._turn)

    def _opening(self) -> Entry:
        step, settings = self._step, self._settings
        own = step.context.settings.agent(NAME)
        system = f"{settings.system_prompt or own.prompt or prompt.render('curator.md')}\n\n{own.add_to_prompt}"
        values = {"agent": step.definition.agent, "trigger": self._trigger}
        brief = prompt.render("curator.brief.md", history=self._history, settings=settings, **values)
        return {
            "kind": "start",
            "trigger": self._trigger,
            "system": prompt.defuse(system.strip()),
            "tools": [*map(tools.describe, self._tools)],
            "text": f"{prompt.task_part(step)}\n\n{prompt.defuse(brief)}",
        }

    def _turn(self) -> None:
        self._count()
        if self._conversation.history.overflowing:
            raise GaveUp("its own conversation outgrew the model's window")
        step, settings = self._step, self._settings
        own = step.context.settings.agent(NAME)
        agents = settings_of(step, step.definition.agent).model
        own = own.but(model=settings.model or own.model or agents)
        # Where they share a model, the agent would only wait for it too.
        if own.model != agents and self._conversation.failures_in_a_row >= TRIES:
            raise GaveUp(f"{own.model} did not answer in {TRIES} tries")
        take_turn(step, NAME, own, self._conversation, settings.temperature if settings.takes_temperature else None)

    def _count(self) -> None:
        if self._conversation.results >= self._settings.max_steps:
            raise GaveUp(f"it has taken its {plural(self._settings.max_steps, 'step')}")

    def _use(self, call: ToolCall, tool: Tool) -> Result | Assessment:
        if isinstance(tool, Assessment):
            return tool
        self._count()
        try:
            if not isinstance(tool, Inspect):
                assert isinstance(tool, Edit)
                return self._edit(call, self._allowed(tool))
            commits = self._history.between(tool.first, tool.last)
        except Refused as refused:
            return Result(str(refused), error=True)
        room = max(LONGEST_INSPECTION // len(commits), 100)
        shown = "\n\n".join(f"## Commit {commit.number}\n{clip(commit.text, room)}" for commit in commits)
        return Result(prompt.defuse(clip(shown, 2 * LONGEST_INSPECTION)))

    def _edit(self, call: ToolCall, edit: Edit) -> Result:
        step, history = self._step, self._history
        level = in_force(self._settings.autonomy_ceiling, self._settings.triggers.autonomy)
        why = " ".join(block["text"] for block in self._conversation.history.line[-1].said if block["type"] == "text")
        proposal = OrchestratorProposal(
            session=step.session.id,
            reasoning=f"The curator would edit the {step.definition.agent}'s context. {one_line(why, 2000)}".strip(),
            recommended_action=as_action(edit),
            alternatives=({"action": "reject, to leave the context as it is"},),
            context_summary=self._use_of_budget(),
            level=level,
        )
        if level is AutonomyLevel.MANUAL:
            said = "Not done: autonomy is manual, so this is reported and left to a person."
            return Result(said, True, {"proposal": proposal.model_dump(mode="json")})
        record: Entry = {}
        decision = ProposalDecision.APPROVED
        if level is AutonomyLevel.COLLABORATIVE or answer_to(step, call):
            decided = propose(step, call, proposal)
            proposal, decision = proposal.but(id=decided.proposal), ProposalDecision(decided.decision)
            record["decided"] = decided.model_dump()
        record["proposal"] = proposal.but(decision=decision).model_dump(mode="json")
        if decision is ProposalDecision.REJECTED:
            return Result(f"Not done: it was rejected. {decided.reason}".strip(), True, record)
        if "decided" in record and decided.action != proposal.recommended_action:
            try:
                edit = self._allowed(from_action(decided.action))
            except Refused as refused:
                return Result(f"Not done, as modified: {refused}", True, record)
        made = f" The summary is commit {len(history.commits)}." if isinstance(edit, Compress | Branch) else ""
        how = ", as a person modified it" if decision is ProposalDecision.MODIFIED else ""
        return Result(f"Done{how}.{made}", False, record | {"edit": as_action(edit)})

    def _allowed(self, edit: Edit) -> Edit:
        """Its words are bound for the agent, and so pass the same screen as all others."""
        words = {
            name: prompt.defuse(self._screen(text, 2 * LONGEST_SUMMARY)) for name, text in edit if isinstance(text, str)
        }
        try:
            edit = from_action(as_action(edit) | words)
        except ValueError:
            raise Refused("The text is empty or too long, once the lines of hidden tests are taken out.") from None
        self._history.check(edit)
        return edit

    @cached_property
    def _screen(self) -> Screen:
        return briefing.screen(self._step) if self._step.hides_tests() else Screen([])

    def _use_of_budget(self) -> str:
        used, commits = self._history.tokens, plural(len(self._history.line), "commit")
        return f"{used:,} of {self._settings.context_tokens:,} tokens, in {commits}."
