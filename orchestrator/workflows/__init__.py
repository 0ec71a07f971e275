"""The built-in workflows, and the reading of a workflow's file."""

from functools import cache
from importlib.resources import files
from typing import Any

from orchestrator.core.documents import read_toml, validate
from orchestrator.core.workflow import Workflow

BUILT_IN = ("tdd",)


@cache
def built_in(name: str) -> Workflow:
    return _complete(name, _packaged(name))


def read_workflow(name: str, text: str) -> Workflow:
    return _complete(name, read_toml(name, text))


def _complete(name: str, document: dict[str, Any]) -> Workflow:
    workflow = validate(Workflow, name, document)
    if not workflow.lands:
        return workflow
    shared = _packaged("escalation")
    shared["steps"]["restart"]["on"] = {"success": workflow.start}
    return validate(Workflow, name, document | shared | {"steps": document["steps"] | shared["steps"]})


def _packaged(name: str) -> dict[str, Any]:
    return read_toml(name, files(__name__).joinpath(f"{name}.toml").read_text("utf-8"))
