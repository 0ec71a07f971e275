"""Checks of a run's models that cost nothing: that there is a key, and how their prices are counted."""

import os
from collections.abc import Iterable

from orchestrator.core.errors import InputError
from orchestrator.core.settings import Settings
from orchestrator.core.workflow.model import Workflow
from workers.agent.model_choice import environment_notices, models_in_use
from workers.step.context import StepContext


def refuse_without_a_key(step: StepContext, workflow: Workflow) -> None:
    """Fails early, before a slow set-up, if a local run has no API key. In a fleet, other workers hold the key."""
    reached = workflow.in_order()
    asks_a_model = any(step.does.asks_model for name, step in workflow.steps.items() if name in reached)
    if asks_a_model and step.machine.policy.is_local and not os.environ.get("ANTHROPIC_API_KEY"):
        from workers.agent.model import has_credentials

        if not has_credentials():
            raise InputError("There is no API key. Set ANTHROPIC_API_KEY.")


def price_notices(step: StepContext, settings: Settings, models: Iterable[str]) -> tuple[str, ...]:
    """A notice for each model, here or in the settings, whose cost is not counted as its user would expect."""
    from workers.agent.prices import tariff

    tariffs = (tariff(model, settings, step.spec, step.machine.policy) for model in models_in_use(settings, models))
    return (*environment_notices(settings), *(each.notice for each in tariffs if each.notice))
