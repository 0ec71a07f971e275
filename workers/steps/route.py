"""The step `route`: the router works out what a person wants in chat. It starts nothing: the person is asked first."""

from typing import Literal

from pydantic import Field

from orchestrator.core.endings import Verdict
from workers.agent import prompt, tools
from workers.agent.model_choice import SMALL_MODEL, settings_of
from workers.agent.one_shot import ask
from workers.agent.preflight import price_notices
from workers.step.context import StepContext, verdict


class Intent(tools.Finish):
    """Say what the person wants."""

    summary: str = Field("", description="Leave it empty.")
    intent: Literal["launch", "status", "stop", "unclear"]
    request: str | None = Field(None, description="With launch. Leave it out to pass on their very words.")
    executor: Literal["claude", "tdd"] | None = Field(None, description="With launch.")


def perform(step: StepContext) -> Verdict:
    assert step.spec.task
    said = ask(step, Intent, prompt.render("router.brief.md", **step.spec.input))
    prices = list(
        price_notices(step, step.context.settings, [settings_of(step, step.definition.agent, SMALL_MODEL).model])
    )
    if isinstance(said, str):
        return verdict("unclear", intent="unclear", price_notices=prices)
    if said.intent != "launch":
        return verdict(said.intent, intent=said.intent, price_notices=prices)
    request, executor = (said.request or "").strip() or step.spec.task.text, said.executor or "tdd"
    return verdict(executor, intent="launch", request=request, executor=executor, price_notices=prices)
