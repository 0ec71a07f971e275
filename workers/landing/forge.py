"""The forge of a job's repository, reached with the worker's own `gh` and git."""

from pathlib import Path

from orchestrator.core.errors import InputError
from orchestrator.core.jobs import is_url
from orchestrator.forge.github import GitHub
from orchestrator.forge.model import Forge
from orchestrator.forge.origin import Origin
from workers.step.context import StepContext


def forge_of(step: StepContext) -> Forge:
    """Raises InputError unless the worker could open a pull request."""
    if (origin := _origin(step)) is None:
        return GitHub(step.clone.url)
    origin.check_push()
    return GitHub(origin.url(), origin.folder)


def push(step: StepContext) -> None:
    """Pushes the run's branch. One in a repository that is a URL is there already."""
    assert step.spec.branch
    if (origin := _origin(step)) and not origin.push(step.spec.branch):
        raise InputError(f"{step.spec.branch} is not pushed, as origin's has commits that it lacks.")


def _origin(step: StepContext) -> Origin | None:
    return None if is_url(step.clone.url) else Origin(Path(step.clone.url))
