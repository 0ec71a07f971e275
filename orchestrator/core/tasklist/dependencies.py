"""Resolves the ids after "depends on" to the unfinished tasks that they stand for."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from orchestrator.core.errors import InputError
from orchestrator.core.tasklist import syntax
from orchestrator.core.tasklist.markdown import MarkdownPage
from orchestrator.core.tasklist.tree import Item

MAX_LINKS = 1_000_000


def resolve(page: MarkdownPage, items: list[Item]) -> dict[Item, set[Item]]:
    """Maps each unfinished task that has dependencies to the unfinished tasks it waits for. Adds to the warnings."""
    labels = _Labels(page, items)
    inherited: dict[Item | None, set[Item]] = {}
    waits: dict[Item, set[Item]] = {}
    links = 0
    for item in items:
        # What finished work once waited for no longer matters, and its ids may have been tidied away.
        if item.state in ("done", None):
            continue
        needs = set(inherited.get(item.parent, ()))
        links += len(needs)
        for target in labels.named_by(item):
            leaves = list(target.leaves())
            needs.update(leaf for leaf in leaves if leaf.state != "done")
            links += len(leaves) or 1
            if links > MAX_LINKS:
                break
        if links > MAX_LINKS:
            raise InputError(f"By line {item.row + 1} the list has more than {MAX_LINKS:,} dependencies. Divide it.")
        if needs and item.children:
            inherited[item] = needs
        elif needs:
            waits[item] = needs
    _refuse_cycles(waits)
    return waits


def _refuse_cycles(waits: dict[Item, set[Item]]) -> None:
    # Sorted, so that the same list always names the same cycle.
    graph = {item: sorted(needs, key=_row) for item, needs in waits.items()}
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        names = [f"{item.label or repr(item.text[:40])} (line {item.row + 1})" for item in reversed(error.args[1])]
        shown = names if len(names) <= 12 else [*names[:10], "...", names[-1]]
        raise InputError(f"The dependencies form a cycle: {' -> '.join(shown)}. Remove one of them.") from None


def _row(item: Item) -> int:
    return item.row


def _family(label: str) -> str:
    return re.split(r"\d", label, maxsplit=1)[0]


class _Labels:
    def __init__(self, page: MarkdownPage, items: list[Item]) -> None:
        self.page = page
        self.labelled = [item for item in items if item.label]
        self.by_label: dict[str, list[Item]] = {}
        for item in self.labelled:
            self.by_label.setdefault(item.label or "", []).append(item)
        self.families = {_family(label) for label in self.by_label}

    def named_by(self, item: Item) -> Iterator[Item]:
        for row in (item.row, *item.detail_rows):
            if row in self.page.inert:
                continue
            for reference in syntax.references(item.text if row == item.row else self.page.lines[row]):
                for target in self._targets(reference, item, row):
                    if target.state is None:
                        self.page.warnings.append((row, f"{target.label} is skipped, so nothing waits for it."))
                    yield target

    def _targets(self, reference: syntax.Reference, item: Item, row: int) -> list[Item]:
        family = _family(reference.first)
        # "#12" is as often an issue as a task.
        certain = reference.certain or (family in self.families and family != "#")
        first = self._find(reference.first, item, row, certain)
        if first is None or reference.last is None:
            return [first] if first else []
        last = self._find(reference.last if _family(reference.last) else family + reference.last, item, row, certain)
        if last is None:
            return [first]
        low, high = sorted(bisect_left(self.labelled, end.row, key=_row) for end in (first, last))
        between = self.labelled[low : high + 1]
        # A group that the range only reaches into is not wholly meant.
        return [each for each in between if not each.children or each in (first, last)]

    def _find(self, label: str, item: Item, row: int, certain: bool) -> Item | None:
        found = self.by_label.get(label)
        if not found and certain:
            raise InputError(f"Line {row + 1} depends on {label}, but no task has that id. Correct or remove it.")
        if not found:
            self.page.warnings.append((row, f"{label} is not the id of a task, so it is not read as a dependency."))
            return None
        if len(found) == 1:
            return found[0]
        nearest = found[max(bisect_left(found, item.row, key=_row) - 1, 0)]
        self.page.warnings.append((row, f"several tasks have the id {label}; this waits for line {nearest.row + 1}."))
        return nearest
