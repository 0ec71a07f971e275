"""The tools as the model sees them. Each docstring and description here is part of the prompt."""

from functools import cache
from typing import Any

from pydantic import Field

from orchestrator.core.tool import Tool as Tool


class ReadFile(Tool):
    """Read numbered lines of a text file, up to 40,000 characters. Without `lines`, a long file gives 100."""

    tool_name = "read_file"
    path: str
    line: int = Field(1, ge=1, description="The first to show.")
    lines: int | None = Field(None, ge=1, description="How many.")


class WriteFile(Tool):
    """Create a file, or replace all of one."""

    tool_name = "write_file"
    path: str
    content: str


class EditFile(Tool):
    """Replace `old`, which must occur exactly once and has no line numbers. Without `old`, append `new`."""

    tool_name = "edit_file"
    path: str
    old: str | None = None
    new: str


class ListFiles(Tool):
    """List the files that match a gitignore-style pattern."""

    tool_name = "list_files"
    pattern: str = "*"


class Search(Tool):
    """Find a regular expression in the files. Gives numbered lines, up to 8,000 characters."""

    tool_name = "search"
    pattern: str
    path: str = Field("", description="A file, folder or glob.")
    context: int = Field(0, ge=0, description="Lines to show around each match.")
    after: int = Field(0, ge=0, description="Lines to show after each match, as for a function's body.")


class Run(Tool):
    """Run a shell command in the project's environment, by default with no network. Nothing that it starts outlives
    it. Output is cut to 16,000 characters."""

    tool_name = "run"
    command: str
    network: bool = Field(
        False,
        description="Coder only: reach package indexes, as to scaffold or lock. Nothing is installed then.",
    )


class RunTests(Tool):
    """Run this task's tests and the project's quick checks on the work so far."""

    tool_name = "run_tests"
    filter: str | None = Field(None, description="Run the tests whose file or id contains this text instead.")


class AskToChange(Tool):
    """Ask a person to let you change one protected file, or the test runner's part of a manifest. The task waits for
    the answer, perhaps for hours, so ask only if it cannot be done otherwise."""

    tool_name = "ask_to_change"
    path: str = Field(max_length=300)
    reason: str = Field(min_length=1, description="What you would change in it, and why the task needs that.")


class Ending(Tool):
    """A call that ends the step."""


class Finish(Ending):
    tool_name = "finish"
    summary: str = Field("", description="What you did and why, in a few plain sentences.")


class Dispute(Ending):
    """Object to a test that is wrong: it contradicts the task or the interface, or no honest code can pass it. This
    ends your turn and keeps your work. The test-maker then mends the test or explains why it stands."""

    tool_name = "dispute"
    test: str = Field(description="The test's id, as run_tests gave it.")
    reason: str


READING = (ReadFile, ListFiles, Search)
WRITING = (WriteFile, EditFile)
BY_NAME: dict[str, type[Tool]] = {tool.tool_name: tool for tool in (*READING, *WRITING, Run, RunTests, Dispute)}


@cache
def describe(tool: type) -> dict[str, Any]:
    assert issubclass(tool, Tool)
    schema = tool.model_json_schema()
    for table in (schema, *schema.get("$defs", {}).values()):
        table.pop("title", None)
        for part in table.get("properties", {}).values():
            _shorten(part)
    schema.pop("description", None)
    description = " ".join((tool.__doc__ or "End this step, with its result.").split())
    return {"name": tool.tool_name, "description": description, "input_schema": schema}


def _shorten(field: dict[str, Any]) -> None:
    """Takes out of a field's schema what tells a model nothing: its title, an empty default, and that null will do."""
    field.pop("title", None)
    if not field.get("default"):
        field.pop("default", None)
    if len(kinds := [kind for kind in field.get("anyOf", ()) if kind != {"type": "null"}]) == 1:
        del field["anyOf"]
        field.update(kinds[0])
