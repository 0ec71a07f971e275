"""The step `function`: calls a user's Python function, from a module that the worker was started with."""

import asyncio
import importlib
import inspect
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python

from orchestrator.core.endings import Verdict
from orchestrator.core.errors import InputError
from workers.step.context import StepContext


@dataclass(frozen=True, slots=True)
class StepInput:
    """A function's one argument.

    It may run again after a crash, so make its effects idempotent by `session` and `visit`.
    """

    session: str
    step: str
    visit: int
    task: str | None
    input: dict[str, Any]
    data: dict[str, Any]


def perform(step: StepContext) -> Verdict:
    """Calls the function, which returns nothing for success, an outcome, or an outcome and a dict to add to the user's
    data.
    """
    name, session = step.definition.function, step.session
    function = step.machine.functions.get(name)
    if function is None:
        raise InputError(f"This worker has no function {name}. Start it with --import {name.partition(':')[0]}")
    task = session.spec.task.text if session.spec.task else None
    # Copies, as the worker keeps each session's spec in a cache that later steps share.
    input, data = deepcopy(session.spec.input), deepcopy(session.user_data)
    given = StepInput(session.id, step.name, step.attempt.visit.number, task, input, data)
    try:
        returned = function(given)
        returned = asyncio.run(returned) if inspect.iscoroutine(returned) else returned
    except SystemExit:
        raise InputError(f"{name} called sys.exit. Return an outcome instead.") from None
    match returned:
        case None:
            return Verdict(outcome="success")
        case str(outcome):
            return Verdict(outcome=outcome)
        case (str(outcome), dict(data)):
            try:
                return Verdict(outcome=outcome, output=to_jsonable_python(data))
            except ValueError as error:
                # Calling it again would only repeat its effects.
                raise InputError(f"{name} returned a dict that is not JSON: {error}") from None
    raise InputError(f"{name} must return None, an outcome, or an outcome and a dict.")


def load_functions(modules: Sequence[str]) -> dict[str, Callable[..., Any]]:
    """The public functions of these modules.

    A workflow can name no others, so a job cannot make a worker call what it likes.
    """
    functions: dict[str, Callable[..., Any]] = {}
    for name in modules:
        try:
            module = importlib.import_module(name)
        except ImportError as error:
            raise InputError(f"The module {name} cannot be imported ({error}). Put its folder on PYTHONPATH.") from None
        except (Exception, SystemExit) as error:
            raise InputError(f"The module {name} cannot be imported ({type(error).__name__}: {error}).") from None
        for own, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == name and not own.startswith("_"):
                functions[f"{name}:{own}"] = function
    return functions
