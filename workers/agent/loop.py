"""The one model loop. An agent is a prompt, a set of tools and a model of its result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, Generic, TypeVar

from pydantic import ValidationError

from orchestrator.core.endings import Snooze
from orchestrator.core.settings import DEFAULT_MODEL
from orchestrator.core.work import GuardBlock
from workers import briefing
from workers.agent import prompt, tools
from workers.agent.conversation import Conversation, ToolCall
from workers.agent.toolbox import Output, Toolbox
from workers.agent.turn import GaveUp, take_turn
from workers.step import Interrupted, Step
from workers.workspace.screen import Screen

LONGEST_BRIEF = 300_000
REMINDERS = 3
REPEATS = 4
_CUT_OFF = "Your reply was cut off before its end, so nothing in it was run. Do less in one call."
_REMINDER = "Nobody reads plain replies here. Go on with your tools, and call `finish` when you are done."

End = TypeVar("End", bound=tools.Ending)


@dataclass(frozen=True)
class Agent(Generic[End]):
    role: str
    """The name of its prompt."""
    tools: Sequence[type[tools.Tool]]
    endings: Sequence[type[End]]
    brief: Callable[[], str]
    """What it is told beside the task."""
    values: dict[str, Any] = field(default_factory=dict)
    objection: Callable[[End], str | None] = lambda ending: None
    """Why an ending is not accepted, in words for the agent."""


@dataclass(frozen=True)
class Outcome(Generic[End]):
    ending: End | None
    excuse: str
    """Why there is no ending."""
    guard_blocks: tuple[GuardBlock, ...]
    """Those of the whole session so far."""


def run_agent(step: Step, agent: Agent[End], toolbox: Toolbox) -> Outcome[End]:
    conversation = Conversation(step.attempt)
    toolbox.blind = step.hides_tests()
    screen = cache(lambda: briefing.screen(step) if toolbox.blind else Screen([]))
    if run_tests := toolbox.run_tests:
        toolbox.run_tests = lambda *arguments: screen()(run_tests(*arguments))
    chosen = agent.tools if step.definition.tools is None else [tools.BY_NAME[name] for name in step.definition.tools]
    every: list[type[tools.Tool]] = [*chosen, *agent.endings]
    offered = {tool.tool_name: tool for tool in every}
    if not conversation.opening:
        system = prompt.system_prompt(step, agent.role, toolbox.agent, **agent.values)
        text = f"{prompt.task_part(step)}\n\n{prompt.defuse(screen()(agent.brief(), LONGEST_BRIEF))}".strip()
        conversation.add({"kind": "start", "system": system, "tools": [*map(tools.describe, every)], "text": text})
    if conversation.has_draft:
        toolbox.patch = step.attempt.read_draft()
    ending, excuse = None, ""
    with toolbox.stack:
        try:
            ending = _converse(step, agent, toolbox, conversation, offered)
        except GaveUp as gave_up:
            excuse = f"The {toolbox.agent} did not finish: {gave_up}."
    return Outcome(ending, excuse, tuple(dict.fromkeys((*step.work.guard_blocks, *conversation.guard_blocks)))[-50:])


def _converse(
    step: Step, agent: Agent[End], toolbox: Toolbox, conversation: Conversation, offered: dict[str, type[tools.Tool]]
) -> End:
    settings = step.context.settings.agent(toolbox.agent)
    settings = settings.but(model=settings.model or step.definition.model or DEFAULT_MODEL)
    endings = {ending.tool_name for ending in agent.endings}
    while True:
        if conversation.stop_reason == "refusal":
            raise GaveUp("the model declined the request")
        if conversation.stop_reason == "model_context_window_exceeded":
            raise GaveUp("its conversation outgrew the model's window")
        # A call that was cut off can look whole, so calls run only when the model stopped of its own accord.
        whole = conversation.stop_reason in ("tool_use", "end_turn")
        for call in sorted(conversation.open_calls, key=lambda call: call.name in endings):
            before = toolbox.patch
            result = _use(call, agent, toolbox, offered) if whole else Output(_CUT_OFF, error=True)
            if not isinstance(result, Output):
                return result
            blocks = [block.model_dump() for block in result.blocks]
            entry = {
                "kind": "result",
                "id": call.id,
                "text": result.text,
                "error": result.error,
                "guard_blocks": blocks,
            }
            conversation.add(entry, draft=None if toolbox.patch == before else toolbox.patch)
        if conversation.repeats >= REPEATS:
            raise GaveUp(f"it made the same call {REPEATS + 1} times to no effect ({conversation.last['text'][:200]})")
        if conversation.turns >= settings.max_turns:
            raise GaveUp(f"it used all {settings.max_turns} of its turns")
        if conversation.last["kind"] == "reply":
            if conversation.reminders >= REMINDERS:
                raise GaveUp("it kept ending its turn without calling finish")
            conversation.add(
                {"kind": "user", "text": _CUT_OFF if conversation.stop_reason == "max_tokens" else _REMINDER}
            )
        if step.attempt.paused or step.machine.draining.is_set():
            raise Interrupted(Snooze(why="pause" if step.attempt.paused else "shutdown"))
        take_turn(step, toolbox.agent, settings, conversation)


def _use(call: ToolCall, agent: Agent[End], toolbox: Toolbox, offered: dict[str, type[tools.Tool]]) -> Output | End:
    if call.name not in offered:
        return Output(f"There is no tool {call.name} here. You have: {', '.join(offered)}.", error=True)
    try:
        tool = offered[call.name].model_validate(call.arguments)
    except ValidationError as error:
        mistakes = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors()[:5])
        return Output(f"The input is not valid. {'; '.join(mistakes)}", error=True)
    for ending in agent.endings:
        if isinstance(tool, ending):
            objection = agent.objection(tool)
            return Output(objection, error=True) if objection else tool
    return toolbox.use(call.id, tool)
