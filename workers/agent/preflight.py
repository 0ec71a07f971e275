"""Checks of a run's models that cost nothing: that there is a key, and how their prices are counted."""

import os
from collections.abc import Iterable, Iterator

from orchestrator.core.errors import InputError
from orchestrator.core.settings import Settings
from orchestrator.core.workflow.model import Workflow
from workers.agent.abilities import effort_for
from workers.agent.model_choice import environment_notices, models_in_use, usual_model
from workers.agent.providers import hint_of_another_provider, provider
from workers.step.context import StepContext


def refuse_without_a_key(step: StepContext, workflow: Workflow) -> None:
    """Fails early, before a slow set-up, if a local run has no API key. In a fleet, other workers hold the key."""
    reached = workflow.in_order()
    asks_a_model = any(step.does.asks_model for name, step in workflow.steps.items() if name in reached)
    has_plain_key = provider().name == "anthropic" and os.environ.get("ANTHROPIC_API_KEY")
    if asks_a_model and step.machine.policy.is_local and not has_plain_key:
        from workers.agent.model import has_credentials

        if not has_credentials():
            raise InputError("There is no API key. Set ANTHROPIC_API_KEY." + hint_of_another_provider())


def price_notices(step: StepContext, settings: Settings, models: Iterable[str]) -> tuple[str, ...]:
    """A notice for each model, here or in the settings, that is not chosen, asked or priced as a user would expect."""
    from workers.agent.prices import tariff

    tariffs = (tariff(model, settings, step.spec, step.machine.policy) for model in models_in_use(settings, models))
    prices = (each.notice for each in tariffs if each.notice)
    return (*environment_notices(settings), *_effort_notices(settings), *prices)


def _effort_notices(settings: Settings) -> Iterator[str]:
    for name, agent in settings.agents.items():
        model = agent.model or usual_model(settings)
        if (sent := effort_for(model, agent.effort)) != agent.effort:
            instead = f'is sent "{sent}"' if sent else "is sent none"
            yield f'The {name} has effort = "{agent.effort}", which {model} lacks, so it {instead}.'
