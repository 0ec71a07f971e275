"""The task list's public records: tasks, their keys, and marks."""

from typing import Literal

from orchestrator.core.frozen import Frozen

State = Literal["open", "done", "stuck"]


class TaskKey(Frozen):
    """Names a task by its text and its place among equal texts, so that it outlives edits around it."""

    text: str
    place: int = 0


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
    label: str | None = None
    parallel: bool = False
    depends_on: tuple[int, ...] = ()

    @property
    def text(self) -> str:
        return self.key.text


class SkippedBox(Frozen):
    """A box that is not ticked, and that no task will tick."""

    line: int
    text: str
    """The whole line."""
    why: str


class Mark(Frozen):
    kind: Literal["done", "stuck", "open", "split"]
    key: TaskKey
    subtasks: tuple[str, ...] = ()
    also: tuple[TaskKey, ...] = ()
    """Other tasks that get the same mark."""
