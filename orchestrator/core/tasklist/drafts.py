"""A task list that an agent has drafted: its parts, and their Markdown, in which no text can act as structure."""

from collections.abc import Sequence
from contextlib import suppress

from pydantic import Field

from orchestrator.core.errors import InputError
from orchestrator.core.frozen import Frozen
from orchestrator.core.tasklist.escaping import plain
from orchestrator.core.tasklist.reader import read
from orchestrator.core.tasklist.syntax import one_line


class DraftTask(Frozen):
    """One task of the list. Its number is its place, from 1."""

    title: str = Field(description="One imperative line that names a behaviour. No id, and no [P].")
    details: tuple[str, ...] = Field((), description="Short lines: what must be true, an example, where it belongs.")
    depends_on: tuple[int, ...] = Field((), description="The numbers of the earlier tasks whose code it needs.")
    parallel: bool = Field(False, description="True if it changes no file that its parallel neighbours change.")


def draft_list(title: str, assumptions: Sequence[str], tasks: Sequence[DraftTask]) -> str:
    """The list's text. Raises `InputError`, in words for the agent, unless it reads back as meant with no warning."""
    lines = [f"# Plan: {plain(title) or 'tasks'}", ""]
    if assumed := _bullets(assumptions, ""):
        lines += ["## Assumptions", "", *assumed, ""]
    lines += ["## Tasks", ""]
    for number, task in enumerate(tasks, 1):
        if not plain(task.title):
            raise InputError(f"Task {number} has no title.")
        if wrong := [other for other in task.depends_on if not 0 < other < number]:
            raise InputError(f"Task {number} depends on {wrong[0]}, which is not the number of a task before it.")
        needs = ", ".join(map(_id, sorted(set(task.depends_on))))
        words = [f"- [ ] {_id(number)}", "[P]" * task.parallel, plain(task.title), needs and f"(depends on {needs})"]
        lines += [" ".join(filter(None, words)), *_bullets(task.details, "  ")]
    text = "\n".join(lines) + "\n"
    listed = read(text)
    if listed.warnings:
        row = int(listed.warnings[0].partition(":")[0].removeprefix("line "))
        raise InputError(f'Reword "{lines[row - 1].strip()}", which the list\'s reader warns of: {listed.warnings[0]}')
    numbers = {task.line: number for number, task in enumerate(listed.open, 1)}
    found = [(task.parallel, {numbers[line] for line in task.depends_on}) for task in listed.open]
    if found != [(task.parallel, set(task.depends_on)) for task in tasks]:
        raise InputError("Some text reads as a box, a dependency or a [P] mark. Use plain words, and the fields.")
    return text


def _id(number: int) -> str:
    return f"T{number:03}"


def _bullets(texts: Sequence[str], indent: str) -> list[str]:
    return [f"{indent}- {line}" for line in map(_as_written, texts) if line]


def _as_written(text: str) -> str:
    """The text on one line. It is reworded only if it would act as structure, as a detail's every sign may matter."""
    line = one_line(text)
    with suppress(InputError):
        trial = read(f"- [ ] T001 a\n- [ ] T002 b\n  - {line}\n- [ ] T003 c\n")
        found = [(task.label, task.details, task.depends_on) for task in trial.tasks]
        if not trial.warnings and found == [("T001", "", ()), ("T002", f"- {line}", ()), ("T003", "", ())]:
            return line
    return plain(line)
