"""The run request of `greenloop do`: one task with no list, on a branch of its own."""

from typing import Any

from orchestrator.core.errors import InputError
from orchestrator.core.jobs import LARGEST_JOB, titled
from orchestrator.core.proposals import AutonomyLevel
from orchestrator.core.red_suite import FIX_TESTS, FIX_TESTS_TASK
from orchestrator.core.tasklist import one_line_list, read
from orchestrator.core.text import one_line
from orchestrator.runs.request import RunRequest, find_checkout, read_run_options, require_landing
from orchestrator.store.records import digest


def task_request(
    repo: str | None,
    task: str,
    workflow: str = "tdd",
    autonomy: AutonomyLevel | None = None,
    parallel: int = 1,
    again: bool = False,
    fix_tests: bool = False,
) -> RunRequest:
    """The request to do `task`, however many lines it has. The same text again resumes its run."""
    given = task_input(task, fix_tests)
    text = one_line_list(titled(given["task"]))
    title = one_line(read(text).tasks[0].text)
    checkout = find_checkout(repo)
    options = require_landing(read_run_options(checkout, workflow)).but(autonomy=autonomy, parallel=parallel)
    if fix_tests and not options.workflow.doing("plan"):
        raise InputError(f"--fix-tests needs a workflow with a planner, and {options.workflow.name} has none.")
    # Many tasks share a first line, so the lock is named after the whole text.
    lock = f'"{one_line(title, 60)}" ({digest(f"{options.workflow.name} {text}".encode())[:10]})'
    root = str(checkout.root if checkout else repo)
    return RunRequest(root, None, title, options, checkout, None, text, input=given, beside=lock, once=not again)


def task_input(task: str, fix_tests: bool) -> dict[str, Any]:
    """The input of a run that does one task. With `fix_tests`, the text is only advice, and may be empty."""
    if fix_tests:
        task = f"{FIX_TESTS_TASK}\n{task}".strip()
    check_text(task)
    return {"task": task, **({FIX_TESTS: True} if fix_tests else {})}


def check_text(text: str, name: str = "The task") -> None:
    """Refuses what cannot be a person's request: nothing, binary data, or more than a job may hold."""
    try:
        size = len(text.encode())
    except UnicodeEncodeError:
        raise InputError(f"{name} holds text that is not Unicode.") from None
    if "\0" in text:
        raise InputError(f"{name} is not text: it holds a NUL byte.")
    if not text.strip():
        raise InputError(f"{name} is empty. Say what is to be done.")
    if size > LARGEST_JOB:
        raise InputError(f"{name} is larger than {LARGEST_JOB:,} bytes. Give only the part that matters.")
