"""Decides which tasks may run in parallel."""

from collections.abc import Iterator

from orchestrator.core.tasklist.tree import Item

_NO_HEADING = -1


class ParallelTasks:
    """The tasks that are running or come first, and the test of whether one more may run beside them all.

    Two tasks are compared by their ancestors that are siblings. They fit if both of those are marked parallel under one
    heading, or are top-level items of a list with no parallel marks.
    """

    def __init__(self, marked: set[Item]) -> None:
        self._marked = marked
        self._taken: dict[Item | None, set[Item]] = {}
        self._phases: dict[Item | None, set[int | None]] = {}

    def take(self, task: Item) -> None:
        for item, phase in self._descent(task):
            self._taken.setdefault(item.parent, set()).add(item)
            self._phases.setdefault(item.parent, set()).add(phase)

    def fits(self, task: Item) -> bool:
        for item, phase in self._descent(task):
            siblings = self._taken.get(item.parent)
            if siblings and siblings != {item} and (phase is None or self._phases[item.parent] != {phase}):
                return False
        return True

    def _descent(self, task: Item) -> Iterator[tuple[Item, int | None]]:
        """Each item from the top down, with the phase that it may share, or None if it runs alone."""
        for item in task.lineage():
            if item in self._marked:
                yield item, item.heading.row if item.heading else _NO_HEADING
            else:
                yield item, None if self._marked or item.parent else _NO_HEADING
