"""Chooses the model for each agent, from the settings, the workflow and the worker's ANTHROPIC_MODEL."""

import os
from collections.abc import Iterable

from orchestrator.core.settings import DEFAULT_MODEL, AgentSettings, Settings
from orchestrator.core.workflow.actions import CURATOR
from workers.step.context import StepContext

SMALL_MODEL = "claude-haiku-5-5"
_AGENTS_OF_A_RUN = ("planner", "test-maker", "coder", "reviewer", "diagnostician")
_ALIASES = {"opus": "claude-opus-5-6", "sonnet": DEFAULT_MODEL, "haiku": SMALL_MODEL}


def settings_of(step: StepContext, agent: str, default: str = DEFAULT_MODEL) -> AgentSettings:
    """The agent's settings, with its model filled in."""
    settings, session = step.context.settings, step.session
    own = settings.agent(agent)
    # A person's retry starts the counters afresh, and keeps the diagnosis.
    escalated = session.counters.get(step.spec.workflow.escalation.count or "") or session.work.diagnosis
    retry_model = settings.retry_model if escalated else ""
    return own.but(model=retry_model or own.model or step.definition.model or usual_model(settings, default))


def usual_model(settings: Settings, default: str = DEFAULT_MODEL) -> str:
    """The model of an agent that names none."""
    return settings.model or model_of_environment() or default


def model_of_environment() -> str:
    """The model in ANTHROPIC_MODEL. Many set it for Claude Code, so its short names are understood."""
    name = os.environ.get("ANTHROPIC_MODEL", "").strip().removesuffix("[1m]")
    name = {"default": "", "opusplan": "sonnet", "best": "opus"}.get(name, name)
    if name in _ALIASES:
        return os.environ.get(f"ANTHROPIC_DEFAULT_{name.upper()}_MODEL") or _ALIASES[name]
    return name


def models_of_a_run(settings: Settings) -> list[str]:
    """The models that a run of the default workflow calls."""
    usual = (settings.agent(name).model or usual_model(settings) for name in _AGENTS_OF_A_RUN)
    curator = (settings.curator.model or settings.agent(CURATOR).model) if settings.curator.enabled else ""
    return sorted(set(filter(None, (*usual, settings.retry_model, curator))))


def models_in_use(settings: Settings, more: Iterable[str] = ()) -> list[str]:
    """The models of a run, those that the settings name for other agents, and `more`."""
    own = (agent.model for agent in settings.agents.values())
    return sorted(set(filter(None, (*models_of_a_run(settings), *own, *more))))


def environment_notices(settings: Settings) -> tuple[str, ...]:
    """A notice of what becomes of ANTHROPIC_MODEL, which is often set for another program."""
    model = model_of_environment()
    if not model or model == (settings.model or DEFAULT_MODEL):
        return ()
    if settings.model:
        return (f"ANTHROPIC_MODEL is not used, as the model {settings.model} was chosen.",)
    return (f"ANTHROPIC_MODEL makes {model} the model of every agent that names none.",)
