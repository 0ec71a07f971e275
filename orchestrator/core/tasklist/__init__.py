"""Reads a Markdown task list, and writes marks (done, stuck, reopened, split) into it.

`markdown` finds the checkboxes, `tree` nests them, and `reader` makes a `TaskList` of them. docs/task-lists.md has the
rules.
"""

from orchestrator.core.tasklist.escaping import one_line_list, subtask_texts
from orchestrator.core.tasklist.marks import apply_marks
from orchestrator.core.tasklist.model import Mark, SkippedBox, Task, TaskKey
from orchestrator.core.tasklist.reader import TaskList, read

__all__ = ["Mark", "SkippedBox", "Task", "TaskKey", "TaskList", "apply_marks", "one_line_list", "read", "subtask_texts"]
