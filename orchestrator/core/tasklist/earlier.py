"""What became of the tasks that stand before one in its list, in words for its agents."""

from collections.abc import Iterable, Mapping

from orchestrator.core.tasklist.model import Task, TaskKey
from orchestrator.core.text import one_line, plural

MOST = 10
_NOT_DONE = {"open": "not done", "stuck": "not done, as it got stuck"}


def earlier(task: Task, tasks: Iterable[Task], under_way: Mapping[TaskKey, bool]) -> tuple[str, ...]:
    """A line for each of the nearest tasks that are done, and the nearest that are not.

    `under_way` holds the tasks that have started, and whether each is being worked on or waits for a person.
    """
    before = [each for each in tasks if each.line < task.line and each.text not in task.parents]
    done, others = ([each for each in before if (each.state == "done") is wanted] for wanted in (True, False))
    shown = sorted([*done[-MOST:], *others[-MOST:]], key=lambda each: each.line)

    def fate(each: Task) -> str:
        if each.state == "open" and each.key in under_way:
            return "not done yet, and under way" if under_way[each.key] else "not done, as it waits for a person"
        return _NOT_DONE.get(each.state, "done")

    lines = [f"{one_line(each.text, 100)} ({fate(each)})" for each in shown]
    if left := len(before) - len(shown):
        lines.insert(0, f"{plural(left, 'more task')}, of which {len(others[:-MOST])} not done")
    return tuple(lines)
