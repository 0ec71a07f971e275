"""The agent loop: call the model, run its tool calls, and repeat until it calls a tool that ends the step."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Generic, TypeVar

from orchestrator.core.endings import Snooze
from orchestrator.core.tool import ToolCall
from orchestrator.core.work import GuardBlock
from workers.agent import briefing, prompt, specs, tools
from workers.agent.conversation import Conversation, ToolResult
from workers.agent.curation import curate_if_due
from workers.agent.hidden_source_filter import HiddenTestFilter
from workers.agent.model_call import Futile, GaveUp, Overflow, take_turn
from workers.agent.model_choice import settings_of
from workers.agent.proposals import ask_to_change
from workers.agent.toolbox import Toolbox, storable
from workers.step.context import Interrupted, StepContext

LONGEST_BRIEF = 300_000
REMINDERS = 3
REPEATS = 4
CUTS = 3
_CUT_OFF = "Your reply was cut off before its end, so nothing in it was run. Do less in one call."
_ONLY_THOUGHT = "Your reply used all its room on thinking, and was cut off. Think less, and take the next small step."
_NOT_YET = "Not finished, as a call in this reply failed. Mend that if it matters, and call `finish` again."
_REMINDER = "Nobody reads plain replies here. Go on with your tools, and call `finish` when you are done."

End = TypeVar("End", bound=tools.Ending)


@dataclass(frozen=True)
class Agent(Generic[End]):
    """An agent's definition: a prompt, a set of tools, and the models of the results that it can end with."""

    role: str
    """The name of the agent's prompt template."""
    tools: Sequence[type[tools.Tool]]
    endings: Sequence[type[End]]
    brief: Callable[[], str]
    """Makes the text that follows the task in the first message."""
    values: dict[str, Any] = field(default_factory=dict)
    objection: Callable[[End], str | None] = lambda ending: None
    """Says why an ending is not accepted, in words for the agent, or gives None to accept it."""


@dataclass(frozen=True)
class Outcome(Generic[End]):
    """How an agent's run ended."""

    ending: End | None
    failure: str
    """Why there is no ending."""
    guard_blocks: tuple[GuardBlock, ...]
    """The actions that the guard has refused in the whole session so far."""


def run_agent(step: StepContext, agent: Agent[End], toolbox: Toolbox) -> Outcome[End]:
    """Runs an agent to its end, resuming from the journal if an earlier attempt was interrupted."""
    conversation = Conversation(step.attempt)
    toolbox.blind, toolbox.specs = step.hides_tests(), specs.unwritten(step)
    hide_tests = cache(lambda: briefing.hidden_test_filter(step) if toolbox.blind else HiddenTestFilter([]))
    toolbox.mask = step.attempt.mask
    chosen = agent.tools if step.definition.tools is None else [tools.BY_NAME[name] for name in step.definition.tools]
    asking = [tools.AskToChange] if toolbox.writes == "code" and step.definition.tools is None else []
    every: list[type[tools.Tool]] = [*chosen, *asking, *agent.endings]
    if not conversation.opening:
        system = prompt.system_prompt(step, agent.role, toolbox.agent, **agent.values)
        task = prompt.task_part(step)
        # A person who asks for a revision has read the tests, and may quote them.
        if step.spec.task and step.spec.task.amends:
            task = hide_tests()(task, LONGEST_BRIEF)
        text = storable(f"{task}\n\n{prompt.escape_task_tags(hide_tests()(agent.brief(), LONGEST_BRIEF))}".strip())
        conversation.add({"kind": "start", "system": system, "tools": [*map(tools.describe, every)], "text": text})
    if conversation.has_draft:
        toolbox.patch = step.attempt.read_draft()

    def use(call: ToolCall, tool: tools.Tool) -> ToolResult | End:
        try:
            for ending in agent.endings:
                if isinstance(tool, ending):
                    objection = agent.objection(tool)
                    return ToolResult(objection, error=True) if objection else tool
            if isinstance(tool, tools.AskToChange):
                return ask_to_change(step, call, tool, hide_tests())
        except Exception as error:
            return ToolResult(toolbox.recover(error), error=True)
        before, output = toolbox.patch, toolbox.use(call.id, tool)
        text = hide_tests()(output.text) if isinstance(tool, tools.RunTests) else output.text
        record = {"guard_blocks": [block.model_dump() for block in output.blocks], "failed": output.failed}
        return ToolResult(text, output.error, record, None if toolbox.patch == before else toolbox.patch)

    settings = settings_of(step, toolbox.agent)

    def turn() -> None:
        curate_if_due(step, conversation)
        with suppress(Overflow):
            take_turn(step, toolbox.agent, settings, conversation)

    ending, failure = None, ""
    with toolbox.stack:
        try:
            ending = converse(step, conversation, every, settings.max_turns, use, turn)
        except GaveUp as gave_up:
            failure = f"The {toolbox.agent} did not finish: {gave_up}."
            step.attempt.is_futile = isinstance(gave_up, Futile)
    return Outcome(ending, failure, tuple(dict.fromkeys((*step.work.guard_blocks, *conversation.guard_blocks)))[-50:])


def converse(
    step: StepContext,
    conversation: Conversation,
    every: Sequence[type[tools.Tool]],
    max_turns: int,
    use: Callable[[ToolCall, tools.Tool], ToolResult | End],
    turn: Callable[[], None],
) -> End:
    """Alternates tool calls (`use`) and model calls (`turn`) until there is an ending. Raises `GaveUp` at a limit."""
    offered = {tool.tool_name: tool for tool in every}
    endings = {name for name, tool in offered.items() if issubclass(tool, tools.Ending)}
    pausable = not (step.attempt.visit.call and step.attempt.visit.call.despite_pause)
    while True:
        if conversation.stop_reason == "refusal":
            raise Futile(f"the model declined the request ({conversation.refusal or 'category not given'})")
        # A call that was cut off can look whole, so calls run only when the model stopped of its own accord.
        whole = conversation.stop_reason in ("tool_use", "end_turn")
        for call in sorted(conversation.open_calls, key=lambda call: call.name in endings):
            tool = _read(call, offered) if whole else ToolResult(_CUT_OFF, error=True)
            if isinstance(tool, tools.Finish) and conversation.has_unseen_failure:
                tool = ToolResult(_NOT_YET, error=True)
            result = tool if isinstance(tool, ToolResult) else use(conversation.unique(call), tool)
            if not isinstance(result, ToolResult):
                return result
            conversation.answer(call, replace(result, text=storable(result.text)))
        if conversation.cuts >= CUTS:
            raise Futile(
                f"{CUTS} replies in a row were cut off at max_tokens ({conversation.cut_at:,}), which thinking counts "
                "against. Lower its effort, raise its max_tokens, or split the task"
            )
        if conversation.repeats >= REPEATS:
            raise GaveUp(f"it made the same call {REPEATS + 1} times to no effect ({conversation.last['text'][:200]})")
        if conversation.turns >= max_turns:
            raise GaveUp(f"it used all {max_turns} of its turns")
        if conversation.last["kind"] == "reply":
            if conversation.reminders >= REMINDERS and not conversation.cuts:
                raise GaveUp("it kept ending its turn without calling finish")
            cut = conversation.stop_reason in ("max_tokens", "model_context_window_exceeded")
            told = _REMINDER if not cut else _CUT_OFF if conversation.last["content"] else _ONLY_THOUGHT
            conversation.add({"kind": "user", "text": told})
        if step.attempt.paused and pausable:
            raise Interrupted(Snooze(why="pause"))
        if step.machine.draining.is_set():
            raise Interrupted(Snooze(why="shutdown"))
        turn()


def _read(call: ToolCall, offered: dict[str, type[tools.Tool]]) -> tools.Tool | ToolResult:
    if call.name not in offered:
        return ToolResult(f"There is no tool {call.name} here. You have: {', '.join(offered)}.", error=True)
    tool = offered[call.name].read(call.arguments)
    return ToolResult(f"The input is not valid. {tool}", error=True) if isinstance(tool, str) else tool
