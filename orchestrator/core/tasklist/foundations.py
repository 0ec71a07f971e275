"""Finds the tasks that a new project's other tasks need, though no list says so: creating it, and setting up tests."""

import re
from collections.abc import Collection, Sequence

from orchestrator.core.tasklist.model import Task, TaskKey

AMONG_THE_FIRST = 12
_SETS_UP = r"\b(creat|initiali[sz]|init\b|set(ting)?[ -]?up|scaffold|bootstrap|configur|install|establish|add\b)"
_PROJECT = (
    r"(project|app(lication)?|package|monorepo|workspace|backend|frontend)"
    r"(\s*($|[:(,.])|\s+(structure|skeleton|scaffold\w*|layout|foundation|infrastructure|with|and|using|in|per)\b)"
)
_FOUNDATION = re.compile(
    rf"(?i){_SETS_UP}(?<!add)\w*\s+(\S+\s+){{0,4}}{_PROJECT}"
    rf"|{_SETS_UP}.*\b(pytest|vitest|jest|mocha|pyproject\.toml|package\.json|go\.mod|cargo\.toml"
    r"|test(ing)? (framework|runner|infrastructure|environment|tool\w*|harness)|(directory|folder) structure)\b"
    r"|\b(configur\w+|set[ -]?up)\s+(\w+,?\s+){0,4}(tests|testing)\b"
    r"|\bproject (set[ -]?up|initiali[sz]ation|scaffolding|bootstrap)\b"
)
_BLOCKING = re.compile(r"(?i)\bblocking prerequisites\b")


def holding_up(tasks: Sequence[Task], passed_over: Collection[TaskKey], is_empty: bool) -> int | None:
    """The line below which no task may start yet, if there is one.

    Tasks in `passed_over` hold up nothing. `is_empty` says that the branch has no project so far: if no task is seen
    to create it, the first is taken to."""
    first = [task for task in tasks[:AMONG_THE_FIRST] if any(map(_FOUNDATION.search, (task.text, *task.parents)))]
    unfinished = [
        task
        for task in tasks
        if task.state != "done" and task.key not in passed_over and max(task.depends_on, default=0) < task.line
    ]
    lines = [task.line for task in unfinished[:AMONG_THE_FIRST] if task in first or (is_empty and not first)]
    if blocking := next((task for task in unfinished if any(map(_BLOCKING.search, task.headings[-1:]))), None):
        lines.append(max(task.line for task in tasks if task.headings == blocking.headings))
    return min(lines, default=None)
