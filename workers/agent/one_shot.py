"""Runs an agent that has no workspace and gives one answer: chat's router and its summary."""

from typing import TypeVar

from orchestrator.core.errors import InputError
from workers.agent import prompt, tools
from workers.agent.conversation import Conversation
from workers.agent.model_call import GaveUp, RequestRejected, take_turn
from workers.agent.model_choice import SMALL_MODEL, settings_of
from workers.step.context import StepContext

LONGEST_REPLY = 8000
"""Most of it is for thinking."""
TRIES = 2

End = TypeVar("End", bound=tools.Finish)


def admit(step: StepContext) -> None:
    """Applies this worker's policy to a session that has no run, and so no `prepare` step to do it."""
    step.machine.policy.admit(step.spec)
    step.context = step.context.but(settings=step.machine.policy.constrain(step.spec, step.context.settings))


def ask(step: StepContext, ending: type[End], brief: str) -> End | str:
    """Asks the agent, and returns its `finish` call or, failing that, the text of its reply."""
    admit(step)
    agent, conversation = step.definition.agent, Conversation(step.attempt)
    own = settings_of(step, agent, SMALL_MODEL)
    settings = own.but(max_tokens=min(own.max_tokens or LONGEST_REPLY, LONGEST_REPLY))
    if not conversation.opening:
        system = f"{own.prompt or prompt.render(f'{agent}.md')}\n\n{own.add_to_prompt}".strip()
        text = f"{prompt.task_part(step)}\n\n{prompt.escape_task_tags(brief)}".strip()
        conversation.add({"kind": "start", "system": system, "tools": [tools.describe(ending)], "text": text})
    while True:
        for call in list(conversation.open_calls):
            mistake = "Call finish, once and whole."
            if call.name == ending.tool_name and conversation.stop_reason in ("tool_use", "end_turn"):
                if not isinstance(read := ending.read(call.arguments), str):
                    return read
                mistake = read
            conversation.add({"kind": "result", "id": call.id, "text": mistake, "error": True})
        if conversation.refusal:
            raise InputError(f"The {agent} gave no answer: the model declined the request ({conversation.refusal}).")
        if conversation.last["kind"] == "reply" and not conversation.last["content"] and conversation.turns < TRIES:
            conversation.add({"kind": "user", "text": "Think less, and call finish."})
        if conversation.last["kind"] == "reply" or conversation.turns >= TRIES:
            return " ".join(block.get("text", "") for block in conversation.last.get("content", ())).strip()
        try:
            take_turn(step, agent, settings, conversation)
        except RequestRejected as rejected:
            # This session has no other attempt, and a person is waiting for its answer.
            raise InputError(f"The {agent} gave no answer: {rejected}.") from None
        except GaveUp:
            return ""
