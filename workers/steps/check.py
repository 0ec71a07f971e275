"""One of `greenloop doctor`'s checks, on a worker that will need what is checked. The step's name says which."""

import os
from pathlib import Path

from orchestrator.core.actions import ACTIONS
from orchestrator.core.endings import Verdict
from orchestrator.core.errors import InputError
from orchestrator.core.settings import DEFAULT_MODEL, Settings
from orchestrator.core.workflow import Workflow
from workers.step import Step, verdict
from workers.workspace.git import Git
from workers.workspace.sandbox import choose


def perform(step: Step) -> Verdict:
    check = {"git": _git, "sandbox": _sandbox, "key": _key}[step.name]
    try:
        return verdict("success", check(Settings.model_validate(step.spec.input)))
    except InputError as error:
        return verdict("error", str(error))


def refuse_without_a_key(step: Step, workflow: Workflow) -> None:
    """Before a set-up that may take minutes. In a fleet it is other workers that hold the key."""
    reached = workflow.in_order()
    actions = (ACTIONS.get(step.action) for name, step in workflow.steps.items() if name in reached)
    asks_a_model = any(action and action.agent is None for action in actions)
    if asks_a_model and step.machine.policy.is_local and not os.environ.get("ANTHROPIC_API_KEY"):
        from workers.agent.model import has_credentials

        if not has_credentials():
            raise InputError("There is no API key. Set ANTHROPIC_API_KEY.")


def _git(settings: Settings) -> str:
    return Git(Path("/")).text("version")


def _sandbox(settings: Settings) -> str:
    return choose(settings.sandbox.backend).name


def _key(settings: Settings) -> str:
    from workers.agent.model import try_key

    models = sorted({DEFAULT_MODEL, *(agent.model for agent in settings.agents.values() if agent.model)})
    for model in models:
        try_key(model)
    return f"accepted for {', '.join(models)}"
