"""One module for each action that a workflow's step can name. Each has a function `perform`."""

import importlib
from collections.abc import Callable
from functools import cache, partial

from orchestrator.core.endings import Verdict
from workers.step.context import StepContext
from workers.step.secrets import screened


@cache
def find_action(name: str) -> Callable[[StepContext], Verdict]:
    """Imported on first use, so that a worker that serves no model agent never loads the SDK."""
    perform: Callable[[StepContext], Verdict] = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").perform
    return partial(screened, perform)
