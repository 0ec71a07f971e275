"""One of `greenloop doctor`'s checks, on a worker that will need what is checked. The step's name says which."""

import os
from collections.abc import Iterable
from pathlib import Path

from orchestrator.core.endings import Verdict
from orchestrator.core.errors import InputError
from orchestrator.core.settings import DEFAULT_MODEL, Settings
from orchestrator.core.workflow.actions import ACTIONS, CURATOR, MODEL_AGENTS
from orchestrator.core.workflow.model import Workflow
from workers.git.git import Git
from workers.sandbox import choose
from workers.step.context import StepContext, verdict


def perform(step: StepContext) -> Verdict:
    check = {"git": _git, "sandbox": _sandbox, "key": _key}[step.name]
    try:
        return verdict("success", check(step, Settings.model_validate(step.spec.input)))
    except InputError as error:
        return verdict("error", str(error))


def refuse_without_a_key(step: StepContext, workflow: Workflow) -> None:
    """Before a set-up that may take minutes. In a fleet it is other workers that hold the key."""
    reached = workflow.in_order()
    actions = (ACTIONS.get(step.action) for name, step in workflow.steps.items() if name in reached)
    asks_a_model = any(action and action.agent is None for action in actions)
    if asks_a_model and step.machine.policy.is_local and not os.environ.get("ANTHROPIC_API_KEY"):
        from workers.agent.model import has_credentials

        if not has_credentials():
            raise InputError("There is no API key. Set ANTHROPIC_API_KEY.")


def price_notices(step: StepContext, settings: Settings, models: Iterable[str]) -> tuple[str, ...]:
    """Which of these models, and of those that the settings name, are not counted as their user would expect."""
    from workers.agent.prices import tariff

    tariffs = (tariff(model, settings, step.spec, step.machine.policy) for model in _models(settings, models))
    return tuple(each.notice for each in tariffs if each.notice)


def _models(settings: Settings, more: Iterable[str] = ()) -> list[str]:
    usual = (settings.agent(name).model or DEFAULT_MODEL for name in MODEL_AGENTS if name != CURATOR)
    named = (*usual, settings.curator.model, *(agent.model for agent in settings.agents.values()), *more)
    return sorted(set(filter(None, named)))


def _git(step: StepContext, settings: Settings) -> str:
    return Git(Path("/")).text("version")


def _sandbox(step: StepContext, settings: Settings) -> str:
    return choose(settings.sandbox.backend).name


def _key(step: StepContext, settings: Settings) -> str:
    from workers.agent.model import try_key

    served = {model: try_key(model) for model in _models(settings)}
    found = f"accepted for {', '.join(served)}"
    if not all(served.values()):
        found += ". This API does not count tokens, so only a run will show whether it serves those models."
    return "\n".join((found, *price_notices(step, settings, ())))
