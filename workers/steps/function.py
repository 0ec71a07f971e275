"""A step that is a Python function, from a module that the worker was started with."""

import importlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from orchestrator.core.errors import InputError


def load_functions(modules: Sequence[str]) -> dict[str, Callable[..., Any]]:
    """A workflow can name these and nothing else, so a job cannot make a worker import or call what it likes."""
    functions: dict[str, Callable[..., Any]] = {}
    for name in modules:
        try:
            module = importlib.import_module(name)
        except ImportError as error:
            raise InputError(f"The module {name} cannot be imported ({error}). Put its folder on PYTHONPATH.") from None
        for own, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == name and not own.startswith("_"):
                functions[f"{name}:{own}"] = function
    return functions
