"""The built-in workflows, and the reading of a user's own."""

from collections.abc import Collection
from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from orchestrator.core.errors import InputError
from orchestrator.core.validation import read_toml, validate
from orchestrator.core.workflow.model import Route, Workflow
from orchestrator.core.workflow.validate import mistakes

RESERVED = ("tdd", "component")
"""The names that no workflow of a user's may have. Over any other built-in name, the user's own file wins."""
BUILT_IN = (*RESERVED, "bugfix", "plan")
"""The built-in workflows that a user may name or extend. The other files here are greenloop's own."""
LONGEST_WORKFLOW = 200_000


@cache
def built_in(name: str) -> Workflow:
    return _with_escalation(validate(Workflow, name, _extended(_packaged(name))))


def escalation_steps() -> Collection[str]:
    """The names of the steps that are added to every workflow that lands its work."""
    return built_in("escalation").steps.keys()


@lru_cache(64)
def read_workflow(name: str, text: str) -> Workflow:
    """Parses and validates a user's workflow. Raises `InputError`, naming the place of the first mistake."""
    if len(text) > LONGEST_WORKFLOW:
        raise InputError(f"{name} is longer than {LONGEST_WORKFLOW:,} characters.")
    document = read_toml(name, text)
    if "escalation" in document:
        raise InputError(f"{name}: escalation is the same for every workflow, and cannot be set.")
    if document.get("extends", "tdd") not in BUILT_IN:
        raise InputError(f"{name}: extends must be {' or '.join(BUILT_IN)}.")
    workflow = validate(Workflow, name, _extended(document))
    for mistake in mistakes(workflow, built_in("escalation")):
        raise InputError(f"{name}: {mistake}")
    return _with_escalation(workflow)


def _extended(document: dict[str, Any]) -> dict[str, Any]:
    parent = document.pop("extends", None)
    return _overlay(_packaged(parent) | {"description": ""}, document) if parent else document


def _overlay(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Merges `changes` into `base`, table by table. A step that is set to false is left out."""
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _overlay(base[key], value) if both_tables else value
    return {key: value for key, value in merged.items() if value is not False}


def _with_escalation(workflow: Workflow) -> Workflow:
    if not workflow.lands:
        return workflow
    shared, to_start = built_in("escalation"), {"success": Route(to=workflow.start)}
    added = {name: step.but(on=to_start) if step.does.restarts else step for name, step in shared.steps.items()}
    return workflow.but(steps=workflow.steps | added, escalation=shared.escalation)


def _packaged(name: str) -> dict[str, Any]:
    return read_toml(name, files(__name__).joinpath(f"{name}.toml").read_text("utf-8"))
