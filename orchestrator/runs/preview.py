"""The open tasks of a list, less those that its branch has already finished. It needs no Redis, and no git."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from orchestrator.checkout.branches import branch_for
from orchestrator.checkout.checkout import Checkout, read_list
from orchestrator.core import tasklist
from orchestrator.core.errors import InputError
from orchestrator.core.jobs import is_url
from orchestrator.runs.request import RunRequest, parse_list


def preview(repo: str | None, list_file: str | None) -> tuple[list[dict[str, Any]], list[str]]:
    if repo and is_url(repo):
        raise InputError("`tasks` reads a file on this machine. Clone the repository first.")
    name, marks = list_file or Checkout(Path(repo or ".")).default_list(), []
    file = Path(name) if list_file and Path(name).exists() else Path(repo or ".") / name
    with suppress(InputError):
        checkout = Checkout.around(repo)
        path = checkout.locate(list_file)
        file, name = checkout.root / path, list_file or path
        marks = checkout.marks(branch_for(checkout, path), path)
    text = read_list(file, name)
    own = parse_list(text, name)
    marked = tasklist.read(tasklist.apply_marks(text, marks)) if marks else own
    # Lines are those of the user's file, where a subtask that is only on the branch has its parent's.
    by_key, by_text = {task.key: task.line for task in own.tasks}, {task.text: task.line for task in own.tasks}
    lines = {
        task.line: by_key.get(task.key) or next((by_text[p] for p in reversed(task.parents) if p in by_text), task.line)
        for task in marked.tasks
    }
    found = [
        {
            "line": lines[task.line],
            "text": task.text,
            "parallel": task.parallel,
            "depends_on": sorted({lines[n] for n in task.depends_on}),
        }
        for task in marked.open
    ]
    stuck = [
        f"line {lines[task.line]}: stuck, so it is not taken: {task.text}"
        for task in marked.tasks
        if task.state == "stuck"
    ]
    return found, [*own.warnings, *stuck]


def open_tasks(request: RunRequest) -> int:
    """How many tasks a run would take. It is 0 where only a worker can read the list."""
    if request.text is None:
        return 0
    if request.orders.task:
        return int("write-code" in {step.action for step in request.orders.workflow.steps.values()})
    checkout, branch, path = request.checkout, request.branch, request.list_path
    marks = checkout.marks(branch, path) if checkout and branch and path else []
    tasks = tasklist.read(tasklist.apply_marks(request.text, marks))
    chosen = tasks.select(request.orders.only) if request.orders.only else None
    within = (task for task in tasks.open if request.orders.within in (None, task.top_level))
    return sum(chosen is None or task.key in chosen for task in within)
