"""Writes and reads the git trailers in which greenloop's commits record their marks on a list.

The branch is the source of truth: the list on it is the user's text with these marks, whatever has become of Redis.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from orchestrator.core import tasklist
from orchestrator.core.errors import InputError
from orchestrator.core.tasklist import Mark, TaskKey
from orchestrator.core.tasklist.model import MarkKind

LOG_ARGUMENTS = (
    "log",
    "--reverse",
    "--topo-order",
    "-z",
    "--no-show-signature",
    "--format=%H%n%(trailers:only,unfold)",
)
SESSION, _PLACE, _SUBTASK = "Greenloop-Session", "Greenloop-Place", "Greenloop-Subtask"
_KINDS: dict[str, MarkKind] = {
    "Greenloop-Done": "done",
    "Greenloop-Stuck": "stuck",
    "Greenloop-Reopened": "open",
    "Greenloop-Split": "split",
    "Greenloop-Revised": "revised",
    "Greenloop-Dropped": "dropped",
}
_UNDONE_IF = {"done": "open", "stuck": "open", "dropped": "done"}
MARKING = tuple(f"--grep=^{name}: " for name in _KINDS)
"""Options for `git log` that select the commits which mark a list."""


@dataclass(frozen=True)
class Marked:
    commit: str
    mark: Mark
    session: str | None


def write(mark: Mark, session: str | None) -> str:
    """The trailers that record a mark, for the end of a commit message."""
    name = next(name for name, kind in _KINDS.items() if kind == mark.kind)
    trailers = []
    for key in (mark.key, *mark.also):
        trailers += [(name, key.text), *([(_PLACE, str(key.place))] if key.place else [])]
    trailers += [*((_SUBTASK, subtask) for subtask in mark.subtasks), *([(SESSION, session)] if session else [])]
    return "".join(f"{name}: {value}\n" for name, value in trailers)


def read(log: str) -> Iterator[Marked]:
    """The marks in what git prints for `LOG_ARGUMENTS`."""
    for record in filter(None, log.split("\0")):
        commit, *lines = record.split("\n")
        trailers = [line.partition(": ")[::2] for line in lines]
        subtasks = tuple(value for name, value in trailers if name == _SUBTASK)
        for (name, text), (following, value) in pairwise([*trailers, ("", "")]):
            place = value if following == _PLACE else "0"
            if name in _KINDS and place.isdecimal():
                mark = Mark(kind=_KINDS[name], key=TaskKey(text=text, place=int(place)), subtasks=subtasks)
                yield Marked(commit, mark, dict(trailers).get(SESSION))


def standing(marks: list[Mark], list_on_branch: str) -> list[Mark]:
    """The marks that still hold, leaving out those that the user has undone on the branch by a revert or by hand."""
    with suppress(InputError):
        if marks:
            tasks = tasklist.read(list_on_branch)
            return [mark for mark in marks if tasks.state_of(mark.key) != _UNDONE_IF.get(mark.kind, "")]
    return marks
