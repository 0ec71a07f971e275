"""The curator's tools, which inspect and edit a context.

The classes' docstrings and descriptions are part of its prompt, where a `Turn` is called a commit.
"""

from typing import Annotated, Any

from pydantic import Field

from orchestrator.core.tool import Tool

Number = Annotated[int, Field(ge=0, strict=True, description="A commit's number.")]
LONGEST_SUMMARY = 20_000


class Inspect(Tool):
    """Read the commits from `first` to `last`. The wider the range, the more each one is cut."""

    tool_name = "inspect"
    first: Number
    last: Number


class Compress(Tool):
    """Put one summary in the place of the commits from `first` to `last`. Pinned commits and the newest one stay."""

    tool_name = "compress"
    first: Number
    last: Number
    summary: str = Field(
        min_length=1,
        max_length=LONGEST_SUMMARY,
        description="All that the agent will know of them: what it learnt, changed and ruled out, with exact names.",
    )


class Pin(Tool):
    """Keep a commit word for word from now on. This cannot be undone."""

    tool_name = "pin"
    commit: Number


class Skip(Tool):
    """Leave out a commit that has no bearing on the task."""

    tool_name = "skip"
    commit: Number


class Branch(Tool):
    """Go on from an earlier commit, leaving a dead end behind. Pinned commits come along. Files stay as they are."""

    tool_name = "branch"
    commit: Number
    lesson: str = Field(
        min_length=1, max_length=LONGEST_SUMMARY, description="What was tried, why it failed, and which files changed."
    )


Edit = Compress | Pin | Skip | Branch
EDITS: dict[str, type[Edit]] = {edit.tool_name: edit for edit in (Compress, Pin, Skip, Branch)}
PROFILES: dict[str, tuple[type[Tool], ...]] = {
    "self": (Inspect, Compress, Pin),
    "supervisor": (Inspect, Compress, Pin, Skip),
    "full": (Inspect, Compress, Pin, Skip, Branch),
}


def as_action(edit: Edit) -> dict[str, Any]:
    return {"action": edit.tool_name, **edit.model_dump()}


def from_action(action: dict[str, Any]) -> Edit:
    return EDITS[action["action"]].model_validate(action)
