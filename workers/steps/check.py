"""The step `check`: one of `greenloop doctor`'s checks, on a worker that needs what is checked.

The step's name says which.
"""

from pathlib import Path

from orchestrator.core.endings import Verdict
from orchestrator.core.errors import InputError
from orchestrator.core.settings import Settings
from workers.agent.model_choice import models_in_use
from workers.agent.preflight import price_notices
from workers.git.git import Git
from workers.sandbox import choose
from workers.sandbox.diagnosis import shortcomings
from workers.step.context import StepContext, verdict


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
    from workers.agent.model import try_key

    served = {model: try_key(model) for model in models_in_use(settings)}
    found = f"accepted for {', '.join(served)}"
    if not all(served.values()):
        found += ". This API does not count tokens, so only a run will show whether it serves those models."
    return "\n".join((found, *price_notices(step, settings, ())))
