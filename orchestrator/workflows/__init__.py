"""The built-in workflows, and the reading of a user's own."""

from functools import cache, lru_cache
from importlib.resources import files
from typing import Any

from orchestrator.core.errors import InputError
from orchestrator.core.validation import read_toml, validate
from orchestrator.core.workflow.model import Workflow
from orchestrator.core.workflow.validate import mistakes

BUILT_IN = ("tdd", "component")
LONGEST_WORKFLOW = 200_000


@cache
def built_in(name: str) -> Workflow:
    return _with_escalation(validate(Workflow, name, _packaged(name)))


@lru_cache(64)
def read_workflow(name: str, text: str) -> Workflow:
    """Raises InputError, naming the place, for one that does not pass the check."""
    if len(text) > LONGEST_WORKFLOW:
        raise InputError(f"{name} is longer than {LONGEST_WORKFLOW:,} characters.")
    document = read_toml(name, text)
    if "escalation" in document:
        raise InputError(f"{name}: escalation is the same for every workflow, and cannot be set.")
    if (parent := document.pop("extends", None)) is not None:
        if parent not in BUILT_IN:
            raise InputError(f"{name}: extends must be {' or '.join(BUILT_IN)}.")
        document = _overlay(_packaged(parent) | {"description": ""}, document)
    workflow = validate(Workflow, name, document)
    for mistake in mistakes(workflow):
        raise InputError(f"{name}: {mistake}")
    return _with_escalation(workflow)


def _overlay(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key, and a step that is set to false is left out."""
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _overlay(base[key], value) if both_tables else value
    return {key: value for key, value in merged.items() if value is not False}


def _with_escalation(workflow: Workflow) -> Workflow:
    if not workflow.lands:
        return workflow
    document = _packaged("escalation")
    document["steps"]["restart"]["on"] = {"success": workflow.start}
    shared = validate(Workflow, "escalation", document)
    return workflow.but(steps=workflow.steps | shared.steps, escalation=shared.escalation)


def _packaged(name: str) -> dict[str, Any]:
    return read_toml(name, files(__name__).joinpath(f"{name}.toml").read_text("utf-8"))
