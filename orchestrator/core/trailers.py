"""greenloop's marks on a list, as the trailers of its commits record them.

The branch is the record: the list on it is the user's text with these marks, whatever has become of Redis.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from orchestrator.core import tasklist
from orchestrator.core.errors import InputError
from orchestrator.core.tasklist import Mark, TaskKey

LOG_ARGUMENTS = (
    "log",
    "--reverse",
    "--topo-order",
    "-z",
    "--no-show-signature",
    "--format=%H%n%(trailers:only,unfold)",
)
SESSION, _PLACE, _SUBTASK = "Greenloop-Session", "Greenloop-Place", "Greenloop-Subtask"
_KINDS: dict[str, Literal["done", "stuck", "open", "split"]] = {
    "Greenloop-Done": "done",
    "Greenloop-Stuck": "stuck",
    "Greenloop-Reopened": "open",
    "Greenloop-Split": "split",
}


@dataclass(frozen=True)
class Marked:
    commit: str
    mark: Mark
    session: str | None


def write(mark: Mark, session: str | None) -> str:
    name = next(name for name, kind in _KINDS.items() if kind == mark.kind)
    trailers = [
        (name, mark.key.text),
        *([(_PLACE, str(mark.key.place))] if mark.key.place else []),
        *((_SUBTASK, subtask) for subtask in mark.subtasks),
        *([(SESSION, session)] if session else []),
    ]
    return "".join(f"{name}: {value}\n" for name, value in trailers)


def read(log: str) -> Iterator[Marked]:
    """From what git prints for `LOG_ARGUMENTS`."""
    for record in filter(None, log.split("\0")):
        commit, *lines = record.split("\n")
        trailers = [line.partition(": ")[::2] for line in lines]
        values = dict(trailers)
        place = values.get(_PLACE, "0")
        for name in values.keys() & _KINDS.keys() if place.isdecimal() else ():
            subtasks = tuple(value for each, value in trailers if each == _SUBTASK)
            mark = Mark(kind=_KINDS[name], key=TaskKey(text=values[name], place=int(place)), subtasks=subtasks)
            yield Marked(commit, mark, values.get(SESSION))


def standing(marks: list[Mark], list_on_branch: str) -> list[Mark]:
    """Less those that the user has undone on the branch, by a revert or by hand."""
    with suppress(InputError):
        if marks:
            tasks = tasklist.read(list_on_branch)
            return [mark for mark in marks if mark.kind == "split" or tasks.state_of(mark.key) != "open"]
    return marks
