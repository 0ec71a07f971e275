"""Arranges a page's headings and boxes as a tree of groups and tasks."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from orchestrator.core.tasklist import syntax
from orchestrator.core.tasklist.markdown import Box, Gap, Heading, MarkdownPage
from orchestrator.core.tasklist.model import State

MARKS: dict[str, State] = {" ": "open", "x": "done", "X": "done", "!": "stuck"}
_TICKS = frozenset("xX\u2705\u2713\u2714")


@dataclass(slots=True, eq=False)
class Item:
    """A group, a task or a skipped box."""

    row: int
    text: str
    label: str | None
    # Its own box, or the steps of a heading task.
    boxes: list[Box]
    heading: Heading | None
    gap: Gap
    body: range
    is_heading: bool = False
    place: int = 0
    parent: "Item | None" = None
    children: "list[Item]" = field(default_factory=list)
    detail_rows: list[int] = field(default_factory=list)
    # What its own boxes say; None for an item that is skipped.
    ticked: State | None = None
    # What its leaves say; None for an item without any.
    state: State | None = None

    def lineage(self) -> "list[Item]":
        """The item's ancestors, outermost first, and then the item itself."""
        return [*self.parent.lineage(), self] if self.parent else [self]

    def leaves(self) -> "Iterator[Item]":
        if self.state and not self.children:
            yield self
        for child in self.children:
            yield from child.leaves()

    def adopt(self, child: "Item") -> None:
        child.parent = self
        self.children.append(child)


def box_state(box: Box) -> State | None:
    return MARKS.get(box.mark) if box.text and not box.optional else None


def group_state(states: Iterable[State | None]) -> State | None:
    found = set(states)
    return "open" if "open" in found else "stuck" if "stuck" in found else "done" if "done" in found else None


def own_state(states: Iterable[State | None]) -> State | None:
    """The state of an item by its own boxes. One stuck step stops the whole of a heading task."""
    found = set(states)
    return "stuck" if "stuck" in found else group_state(found)


def build_tree(page: MarkdownPage) -> list[Item]:
    """Links every item to its parent, and returns them all in file order. Adds to the page's warnings."""
    _report_skipped(page)
    items = _items(page)
    _nest_by_number(page, items)
    _assign_details(page, items)
    seen: Counter[str] = Counter()
    for item in items:
        item.place = seen[item.text]
        seen[item.text] += 1
    for item in reversed(items):
        item.ticked = own_state(map(box_state, item.boxes))
        item.state = group_state(child.state for child in item.children) if item.children else item.ticked
        if item.state == "open" and item.ticked in ("done", "stuck"):
            page.warnings.append((item.row, f"this is marked {item.ticked}, but the open tasks under it will run."))
        elif item.state is None and item.ticked == "open":
            page.skip(item.row, "every box under this one is skipped, so it holds no task.")
        elif item.state == "done" and item.ticked in ("open", "stuck"):
            for box in item.boxes:
                if box_state(box) in ("open", "stuck"):
                    page.skip(box.row, "the tasks under this are done, so it is not taken. Tick it, or add a subtask.")
    return items


def _report_skipped(page: MarkdownPage) -> None:
    for box in page.boxes:
        if box.optional:
            why = "this optional item is skipped. Remove the * to have it done."
        elif box.mark not in MARKS:
            why = f"the mark [{box.mark}] is unknown, so this is skipped. Use [ ] or [x]."
        elif not box.text:
            why = "this box has no text on its line, so it is skipped."
        else:
            continue
        if box.mark.strip()[:1] in _TICKS:
            page.warnings.append((box.row, why))
        else:
            page.skip(box.row, why)


def _items(page: MarkdownPage) -> list[Item]:
    owners = _task_headings(page)
    by_headings = any(box.heading in owners and not box.is_subtask for box in page.boxes)
    items: dict[Box, Item] = {}
    sections: dict[Item, None] = {}
    for box in page.boxes:
        owner = owners.get(box.heading)
        if owner:
            sections[owner] = None
            owner.gap = box.heading.gap if box.heading else owner.gap
        if owner and not box.is_subtask:
            owner.boxes.append(box)
        elif by_headings and not owner:
            if box_state(box) in ("open", "stuck"):
                page.skip(box.row, 'this box is under no "Task N:" heading, so it is skipped.')
        else:
            label, body = syntax.label_of(box.text), range(box.row + 1, box.end)
            items[box] = item = Item(box.row, box.text, label, [box], box.heading, box.gap, body)
            if parent := (items[box.parent] if box.parent else owner):
                parent.adopt(item)
    if by_headings:
        for owner in set(owners.values()) - sections.keys():
            page.warnings.append((owner.row, "this heading has no box of its own, so it is not a task."))
    return sorted([*sections, *items.values()], key=lambda item: item.row)


def _task_headings(page: MarkdownPage) -> dict[Heading | None, Item]:
    """For each heading, the innermost `Task N:` heading that it is, or lies under."""
    owners: dict[Heading | None, Item] = {}
    for heading in page.headings:
        if found := syntax.TASK_HEADING.match(heading.text):
            body = range(heading.body, heading.end)
            owners[heading] = Item(heading.row, heading.text, found[1], [], heading.parent, heading.gap, body, True)
        elif heading.parent in owners:
            owners[heading] = owners[heading.parent]
    return owners


def _nest_by_number(page: MarkdownPage, items: list[Item]) -> None:
    """Makes `1.` the group of the `1.1` that directly follows it, and of `1.2` and so on after that."""
    groups: dict[Item | None, list[Item]] = {}
    moved_from: set[Item] = set()
    previous: Item | None = None
    previous_parent: Item | None = None
    for item in items:
        parent = item.parent
        stack = groups.setdefault(parent, [])
        if previous and previous_parent is parent and _extends(item, previous):
            between = page.lines[previous.row + 1 : item.row]
            if not any(line.replace(">", "").strip() for line in between):
                stack.append(previous)
        while stack and not _extends(item, stack[-1]):
            stack.pop()
        if stack:
            stack[-1].adopt(item)
            if parent:
                moved_from.add(parent)
        previous, previous_parent = item, parent
    for group in moved_from:
        group.children = [child for child in group.children if child.parent is group]


def _extends(item: Item, group: Item) -> bool:
    if item.is_heading or group.is_heading or item.heading is not group.heading:
        return False
    return bool(item.label and group.label and item.label.startswith(group.label + "."))


def _assign_details(page: MarkdownPage, items: list[Item]) -> None:
    owners: list[Item | None] = [None] * (len(page.lines) + 1)
    for item in items:
        owners[item.row : item.body.start] = [None] * (item.body.start - item.row)
        owners[item.body.start : item.body.stop] = [item] * len(item.body)
    for row, (owner, line) in enumerate(zip(owners, page.lines, strict=False)):
        if owner and not (owner.is_heading and line.strip() == syntax.SUBTASKS):
            owner.detail_rows.append(row)
