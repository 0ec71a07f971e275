"""Turns free text from a model or a producer into list items, escaped so that it cannot act as the list's structure."""

import re
from collections.abc import Sequence

from orchestrator.core.errors import InputError
from orchestrator.core.tasklist import syntax
from orchestrator.core.tasklist.markdown import split_lines
from orchestrator.core.tasklist.reader import TaskList
from orchestrator.core.tasklist.stray_boxes import without_empty_boxes

_LEADING_MARKUP = re.compile(r"^(?:(?:[-*+>]|#{1,6}|\d{1,3}[.)]|\[[ xX!~-]?\]\*?)(?: |$))+")
_FENCE = re.compile(r"([`~])\1{2,}")


def subtask_texts(tasks: TaskList, proposed: Sequence[str]) -> tuple[str, ...]:
    """The planner's subtasks as plain lines, each of which is unique in the list."""
    texts: dict[str, None] = {}
    for words in proposed:
        base = plain(words) or "Untitled step"
        # A second holder of an id would capture the dependencies on the first.
        if syntax.label_of(base):
            base = f"Step: {base}"
        text, copy = base, 1
        while text in texts or tasks.has_text(text):
            copy += 1
            text = f"{base} (part {copy})"
        texts[text] = None
    return tuple(texts)


def one_line_list(task: str) -> str:
    """A list with a single task, whose title is the request's first line and whose details are the rest."""
    lines = split_lines(task.strip())[0]
    title = next(filter(None, map(plain, lines)), None)
    if title is None:
        raise InputError("The task is empty. Say what is to be done.")
    # Where the title had to be reworded, the agents still get the request as it was written.
    details = lines[1:] if title == syntax.one_line(lines[0]) else lines
    body = "\n".join(details).strip("\n")
    if not body:
        return f"- [ ] {title}\n"
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    block = [fence + syntax.VERBATIM, *body.split("\n"), fence]
    return f"- [ ] {title}\n" + "".join(f"  {line}\n" if line else "\n" for line in block)


def plain(words: str) -> str:
    """The words on one line, less whatever a list would read as a box, a mark or a dependency."""
    # Taking one piece of markup out can bring another together.
    while (text := _without_markup(words)) != words:
        words = text
    return text


def _without_markup(words: str) -> str:
    text = _LEADING_MARKUP.sub("", syntax.key_text(words))
    text = without_empty_boxes(_FENCE.sub(r"\1", text)).replace("<!--", "&lt;!--")
    if syntax.is_parallel(text):
        text = syntax.PARALLEL.sub("", text)
    if any(syntax.references(text)):
        text = syntax.DEPENDS.sub(
            lambda found: "needs" + re.sub(r"^[A-Za-z]+(?: (?i:upon|on|by))?", "", found[0]), text
        )
    return text
