"""The step `check`: one of `greenloop doctor`'s checks, on a worker that needs what is checked.

The step's name says which.
"""

import os
from pathlib import Path

from orchestrator.core.endings import Verdict
from orchestrator.core.errors import InputError
from orchestrator.core.run_data import Context
from orchestrator.core.settings import Settings
from workers.agent.model_choice import models_of_a_run
from workers.agent.preflight import price_notices
from workers.agent.providers import provider
from workers.git.git import Git
from workers.sandbox import choose
from workers.sandbox.diagnosis import shortcomings
from workers.step.context import Interrupted, StepContext, verdict


def perform(step: StepContext) -> Verdict:
    check = {"git": _git, "sandbox": _sandbox, "key": _key}[step.name]
    try:
        return verdict("success", check(step, Settings.model_validate(step.spec.input)))
    except InputError as error:
        return verdict("error", str(error))


def _git(step: StepContext, settings: Settings) -> str:
    return Git(Path("/")).text("version")


def _sandbox(step: StepContext, settings: Settings) -> str:
    sandbox = choose(settings.sandbox.backend)
    return f"{sandbox.name}\n{shortcomings(sandbox)}".strip()


def _key(step: StepContext, settings: Settings) -> str:
    """Tries every model that is named. Only one that a plain run needs can fail the check."""
    step.context = Context(base="", tip="", settings=settings)
    needed, notes = models_of_a_run(settings), []
    for model in dict.fromkeys((*needed, *filter(None, (agent.model for agent in settings.agents.values())))):
        try:
            notes.append(_try(step, model))
        except InputError as error:
            if model in needed:
                raise
            notes.append(f"{model} is not used by a plain run, and would fail: {error}")
    through = "" if provider().name == "anthropic" else f", through {provider().name.title()}"
    found = f"accepted for {', '.join(map(provider().id_of, needed))}{through}"
    if not through and os.environ.get("ANTHROPIC_BASE_URL", "").rstrip("/").endswith("/v1"):
        notes.append("ANTHROPIC_BASE_URL ends in /v1, which is left out, as each request adds its own.")
    return "\n".join((found, *dict.fromkeys(filter(None, notes)), *price_notices(step, settings, ())))


def _try(step: StepContext, model: str) -> str:
    """Raises InputError if a run could not use this model. Returns anything else that is worth knowing."""
    from workers.agent.model import counts_tokens
    from workers.agent.model_call import PROBE_TOKENS, try_model

    if counts_tokens(model):
        return ""
    try:
        failure = try_model(step, model)
    except Interrupted as interrupted:
        raise InputError(f"{model} could not be tried. {getattr(interrupted.ending, 'reason', '')}") from None
    if failure is None:
        return f"This endpoint has no free check, so each model was asked for a reply of {PROBE_TOKENS} tokens."
    if failure.cause == "busy":
        return f"{model} is not confirmed: it is busy, or has no quota ({failure.said}). A run would wait."
    if failure.cause in ("rejected", "too-long"):
        raise InputError(f'The API refused even a minimal request for "{model}" ({failure.said}).')
    cure = "" if failure.cause == "refused" else f". Check the network, and {provider().address}."
    raise InputError(failure.reason + cure)
