"""The estimate of a run's money and time, from the repository's earlier tasks."""

import math
from collections.abc import Sequence
from statistics import fmean, median
from typing import Any

from orchestrator.core.frozen import Frozen
from orchestrator.core.settings import DEFAULT_MODEL, FILE, Settings
from orchestrator.core.text import duration, plural
from orchestrator.core.workflow.model import Workflow

RECENT = 50
Z = 1.28
"""The range is meant to hold four runs in five."""
USUAL_SPREAD, USUAL_SPREAD_WEIGHT = 0.6, 2
"""The assumed deviation of a task from the mean, as a share of it, which counts as two tasks of history."""
LONGEST_TASK = 10
"""No task counts as longer than so many times the median, as a machine may have slept through it."""
_OTHER_MODELS = "No earlier task had these models, which may cost many times more, so the budget may not reach the end."


class PastTask(Frozen):
    """What one task cost, and how long it ran, without its waits for a person or for budget."""

    session: str
    usd: float = 0
    seconds: float
    suite_seconds: float | None = None
    method: str = ""
    boxes: int = 1
    """By how many it shortened the list: more if others were joined to it, and below zero if it was split."""


class Estimate(Frozen):
    """The likely cost of some tasks. With no history, `usd` and `seconds` are None."""

    tasks: int
    earlier_tasks: int = 0
    usd: tuple[float, float] | None = None
    seconds: tuple[float, float] | None = None
    suite_seconds: float | None = None
    budget_left: float
    warning: str | None = None
    comparable: bool = True
    """False if the earlier tasks all had other models, or another workflow."""

    @property
    def text(self) -> str:
        suite = f" The suite takes {_time(self.suite_seconds)}." if self.suite_seconds is not None else ""
        if self.usd is None or self.seconds is None:
            return f"No estimate for {plural(self.tasks, 'task')}: this repository has no history of tasks yet.{suite}"
        return (
            f"Estimate for {plural(self.tasks, 'task')}: ${self.usd[0]:.2f} to ${self.usd[1]:.2f}, and "
            f"{_time(self.seconds[0])} to {_time(self.seconds[1])}, from {plural(self.earlier_tasks, 'earlier task')}"
            f"{'' if self.comparable else ' with other models or another workflow'}.{suite}"
        )

    def document(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


def method_of(workflow: Workflow, settings: Settings, usual: str = "") -> str:
    """A workflow's name and its agents' models. Tasks with the same method cost alike.

    `usual` is the model that the worker gives to agents for which nothing names one.
    """
    asking = (step for step in workflow.steps.values() if step.does.asks_model)
    models = {
        settings.agent(step.agent).model or step.model or settings.model or usual or DEFAULT_MODEL for step in asking
    }
    return " ".join([workflow.name, *sorted(models)])


def estimate(
    past: Sequence[PastTask],
    tasks: int,
    budget_left: float,
    method: str = "",
    suite_seconds: float | None = None,
    parallel: int = 1,
) -> Estimate:
    """Estimates `tasks` more tasks. `past` is newest first."""
    known = Estimate(tasks=tasks, suite_seconds=suite_seconds, budget_left=max(budget_left, 0))
    alike = [each for each in past if each.method == method]
    same_models = alike or [each for each in past if each.method.split()[1:] == method.split()[1:]]
    if not (tasks and (sample := (same_models or past)[:RECENT])):
        return known
    # A task that is split makes more tasks, so a box of the list takes more than one session.
    sessions = tasks * len(sample) / max(sum(each.boxes for each in sample), 1)
    low, likely, high = _total([each.usd for each in sample], sessions)
    longest, suite = LONGEST_TASK * median(each.seconds for each in sample), suite_seconds or 0
    # Each task runs the whole suite once, and that may have grown since.
    times = [max(min(each.seconds, longest) - (each.suite_seconds or suite), 0) + suite for each in sample]
    shortest, _, slowest = _total(times, sessions)
    # Dependencies may keep the tasks from running side by side, so only the low end counts on it.
    shortest = max(shortest, tasks * suite) / min(parallel, tasks)
    return known.but(
        earlier_tasks=len(sample),
        usd=(round(low, 4), round(high, 4)),
        seconds=(round(shortest, 1), round(max(slowest, shortest), 1)),
        comparable=bool(alike),
        warning=_warning(tasks, known.budget_left, likely, high) if same_models else _OTHER_MODELS,
    )


def _total(sample: Sequence[float], count: float) -> tuple[float, float, float]:
    """The low end, the mean and the high end of a prediction interval for the sum of `count` more such values."""
    if (mean := fmean(sample)) == 0:
        return 0, 0, 0
    squares = sum((each / mean - 1) ** 2 for each in sample) + USUAL_SPREAD_WEIGHT * USUAL_SPREAD**2
    variance = squares / (len(sample) - 1 + USUAL_SPREAD_WEIGHT)
    # The tasks vary, and the mean itself is uncertain. Costs are skewed and never negative, hence the log-normal.
    factor = math.exp(Z * math.sqrt(math.log1p(variance * (1 / count + 1 / len(sample)))))
    return count * mean / factor, count * mean, count * mean * factor


def _warning(tasks: int, left: float, likely: float, high: float) -> str | None:
    cure = f"Raise it with --budget, or [budget] usd in {FILE}."
    if likely > left:
        reached = f"about {int(tasks * left / likely):,} of {plural(tasks, 'task')}"
        return f"The budget is unlikely to reach the end: ${left:.2f} pays for {reached}. {cure}"
    return f"The budget of ${left:.2f} may not reach the end. {cure}" if high > left else None


def _time(seconds: float) -> str:
    return duration(math.ceil(seconds))
