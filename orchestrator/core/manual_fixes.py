"""A change that a person made, which goes through red and green as an agent's would."""

from collections.abc import Mapping
from typing import Any

from orchestrator.core.frozen import Frozen
from orchestrator.core.tasklist.model import Task


class ManualFix(Frozen):
    """A person's commit for a task, with the commit that it was made on."""

    commit: str
    base: str
    kind: str = "change"
    removed: tuple[str, ...] = ()
    configures: tuple[str, ...] = ()
    """The configuration that it may change, as a plan would name it."""
    joined: tuple[Task, ...] = ()


def as_input(fixes: Mapping[str, ManualFix]) -> dict[str, Any]:
    """A run's input, from the fix for each task's text."""
    return {"fixes": {text: fix.model_dump(mode="json") for text, fix in fixes.items()}}


def fix_for(task: Task, input: Mapping[str, Any]) -> ManualFix:
    return ManualFix.model_validate(input["fixes"][task.text])
