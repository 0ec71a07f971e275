"""The tools as the model sees them. Each docstring and description here is part of the prompt."""

import inspect
from functools import cache
from typing import Any

from pydantic import Field

from orchestrator.core.tool import Tool as Tool


class ReadFile(Tool):
    """Read a text file of the workspace. A long file comes in parts: ask for the rest with `line`."""

    tool_name = "read_file"
    path: str = Field(description="Relative to the workspace.")
    line: int = Field(1, ge=1, description="The first line to show.")


class WriteFile(Tool):
    """Create a file, or replace all of one. Missing folders are made. For a change to a long file, use edit_file."""

    tool_name = "write_file"
    path: str
    content: str


class EditFile(Tool):
    """Replace one piece of a file. `old` must occur exactly once, so include enough of the lines around it."""

    tool_name = "edit_file"
    path: str
    old: str
    new: str


class ListFiles(Tool):
    """List the workspace's files that match a gitignore-style pattern, such as `*.py` or `src/**`."""

    tool_name = "list_files"
    pattern: str = "*"


class Search(Tool):
    """Search the workspace's files for a regular expression. Gives `path:line:text` for each match."""

    tool_name = "search"
    pattern: str


class Run(Tool):
    """Run a shell command at the workspace's root, in the project's environment. There is no network, and nothing
    that the command starts outlives it."""

    tool_name = "run"
    command: str


class RunTests(Tool):
    """Run this task's tests against the work so far, in a clean copy, and get what differs from the baseline."""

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
        for part in (table, *table.get("properties", {}).values()):
            part.pop("title", None)
    schema.pop("description", None)
    description = inspect.cleandoc(tool.__doc__ or "End this step, with its result.")
    return {"name": tool.tool_name, "description": description, "input_schema": schema}
