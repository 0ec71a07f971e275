"""The task list's public records: tasks, their keys, and marks."""

from typing import Literal

from pydantic import Field

from orchestrator.core.frozen import Frozen

State = Literal["open", "done", "stuck"]
MarkKind = Literal["done", "stuck", "open", "split", "revised", "dropped"]
"""`open` lifts a stuck mark, and `dropped` a tick. `revised` changes nothing in the list."""


class TaskKey(Frozen):
    """Names a task by its text and its place among equal texts, so that it outlives edits around it."""

    text: str
    place: int = 0


class Landed(Frozen):
    """A task that has landed, and its commit."""

    key: TaskKey
    commit: str
    revisions: tuple[str, ...] = ()
    """The commits that revised it, oldest first, including any that a squash has taken off the branch."""


class Task(Frozen):
    key: TaskKey
    line: int
    state: State
    details: str = ""
    headings: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()
    parent_details: tuple[str, ...] = ()
    """The details of the task's `parents`. Filled in when it is about to start, as a subtask often has none."""
    partners: tuple["Task", ...] = ()
    """The tasks that the planner may join to this one. Filled in when it is about to start."""
    earlier: tuple[str, ...] = ()
    """What became of the tasks before this one, a line each. Filled in when it is about to start."""
    label: str | None = None
    parallel: bool = False
    depends_on: tuple[int, ...] = ()
    amends: Landed | None = Field(default=None, exclude_if=lambda landed: landed is None)
    """The task that this one revises or drops. Such a task is in no list."""

    @property
    def text(self) -> str:
        return self.key.text

    @property
    def is_listed(self) -> bool:
        """False for one that greenloop has made up, such as a revision or a merge."""
        return bool(self.line)

    @property
    def top_level(self) -> str:
        """The text of the top-level task that it is, or is a part of."""
        return self.parents[0] if self.parents else self.key.text


class SkippedBox(Frozen):
    """A box that is not ticked, and that no task will tick."""

    line: int
    text: str
    """The whole line."""
    why: str


class Mark(Frozen):
    kind: MarkKind
    key: TaskKey
    subtasks: tuple[str, ...] = ()
    also: tuple[TaskKey, ...] = ()
    """Other tasks that get the same mark."""
