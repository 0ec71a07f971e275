"""The step `curate`: the curator edits another agent's context.

It sees only that context: no workspace, and no test.
"""

from pydantic import Field

from orchestrator.core.context.edits import PROFILES, Branch, Compress, Edit, Inspect
from orchestrator.core.context.history import Entry
from orchestrator.core.endings import Fault, Verdict
from orchestrator.core.errors import Refused
from orchestrator.core.settings import CuratorSettings
from orchestrator.core.text import clip, one_line, plural
from orchestrator.core.tool import Tool, ToolCall
from orchestrator.core.workflow.actions import CURATOR
from workers.agent import prompt, tools
from workers.agent.context_editor import ContextEditor
from workers.agent.conversation import Conversation, ToolResult
from workers.agent.loop import converse
from workers.agent.model_call import GaveUp, take_turn
from workers.agent.model_choice import settings_of
from workers.step.context import Interrupted, StepContext, verdict

LONGEST_INSPECTION = 48_000
TRIES = 3


class Assessment(tools.Finish):
    """End your work, once the context needs nothing more."""

    summary: str = Field("", description="How relevant and coherent the context is, and what you did about it.")


def perform(step: StepContext) -> Verdict:
    """Runs the curator. Its failures are verdicts, as they are no reason to stop the agent."""
    try:
        return verdict("success", clip(Curator(step).work().summary, 4000))
    except GaveUp as gave_up:
        return verdict("stopped", f"The curator stopped: {gave_up}.")
    except Interrupted as interrupted:
        if not isinstance(interrupted.ending, Fault):
            raise
        return verdict("stopped", f"The curator failed: {interrupted.ending.reason}")


class Curator:
    def __init__(self, step: StepContext) -> None:
        call = step.attempt.visit.call
        assert call
        self._step, self._trigger = step, call.data["trigger"]
        self._settings = CuratorSettings.model_validate(call.data.get("settings") or step.session.curator)
        self._conversation = Conversation(step.attempt, call.id)
        self._history = self._conversation.curated
        self._editor = ContextEditor(step, self._history, self._settings)
        self._tools: list[type[Tool]] = [*PROFILES[self._settings.profile], Assessment]

    def work(self) -> Assessment:
        if "system" not in self._history.opening:
            raise GaveUp(f"the step {self._step.name} keeps its context by itself")
        if not self._conversation.opening:
            self._conversation.add(self._opening())
        return converse(self._step, self._conversation, self._tools, self._settings.max_steps, self._use, self._turn)

    def _opening(self) -> Entry:
        step, settings = self._step, self._settings
        own = step.context.settings.agent(CURATOR)
        system = f"{settings.system_prompt or own.prompt or prompt.render('curator.md')}\n\n{own.add_to_prompt}"
        values = {"agent": step.definition.agent, "trigger": self._trigger}
        brief = prompt.render("curator.brief.md", history=self._history, settings=settings, **values)
        return {
            "kind": "start",
            "trigger": self._trigger,
            "system": prompt.escape_task_tags(system.strip()),
            "tools": [*map(tools.describe, self._tools)],
            "text": f"{prompt.task_part(step)}\n\n{prompt.escape_task_tags(brief)}",
        }

    def _turn(self) -> None:
        self._count()
        if self._conversation.history.overflowing:
            raise GaveUp("its own conversation outgrew the model's window")
        step, settings = self._step, self._settings
        own = step.context.settings.agent(CURATOR)
        agents = settings_of(step, step.definition.agent).model
        own = own.but(model=settings.model or own.model or agents)
        # Where they share a model, the agent would only wait for it too.
        if own.model != agents and self._conversation.failures_in_a_row >= TRIES:
            raise GaveUp(f"{own.model} did not answer in {TRIES} tries")
        take_turn(step, CURATOR, own, self._conversation)

    def _count(self) -> None:
        if self._conversation.results >= self._settings.max_steps:
            raise GaveUp(f"it has taken its {plural(self._settings.max_steps, 'step')}")

    def _use(self, call: ToolCall, tool: Tool) -> ToolResult | Assessment:
        if isinstance(tool, Assessment):
            return tool
        self._count()
        try:
            if not isinstance(tool, Inspect):
                assert isinstance(tool, Edit)
                return self._edit(call, tool)
            commits = self._history.between(tool.first, tool.last)
        except Refused as refused:
            return ToolResult(str(refused), error=True)
        room = max(LONGEST_INSPECTION // len(commits), 100)
        shown = "\n\n".join(f"## Commit {commit.number}\n{clip(commit.text, room)}" for commit in commits)
        return ToolResult(prompt.escape_task_tags(clip(shown, 2 * LONGEST_INSPECTION)))

    def _edit(self, call: ToolCall, edit: Edit) -> ToolResult:
        why = " ".join(
            block["text"] for block in self._conversation.history.active[-1].assistant if block["type"] == "text"
        )
        reasoning = f"The curator would edit the {self._step.definition.agent}'s context. {one_line(why, 2000)}".strip()
        outcome = self._editor.propose(call.id, edit, reasoning, "to leave the context as it is")
        summarises = outcome.done and isinstance(edit, Compress | Branch)
        made = f" The summary is commit {len(self._history.turns)}." if summarises else ""
        return ToolResult(outcome.text + made, not outcome.done, outcome.record)
