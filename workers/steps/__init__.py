"""The built-in steps: one module, with a function `perform`, for each action in `core/workflow/actions.py`."""

import importlib
from collections.abc import Callable
from functools import cache

from orchestrator.core.endings import Verdict
from workers.step.context import StepContext


@cache
def find_action(name: str) -> Callable[[StepContext], Verdict]:
    """The function that performs an action.

    Its module is imported on first use, so that a worker that serves no model agent never loads the SDK.
    """
    perform: Callable[[StepContext], Verdict] = importlib.import_module(f"{__name__}.{name.replace('-', '_')}").perform
    return perform
