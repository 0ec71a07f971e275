"""Writes marks into a list, and leaves every other byte as it was."""

import re
from bisect import insort
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import assert_never

from orchestrator.core.tasklist import syntax
from orchestrator.core.tasklist.markdown import Box, Gap, scan
from orchestrator.core.tasklist.model import Mark
from orchestrator.core.tasklist.tree import Item, box_state, build_tree, own_state

_STUCK_SUFFIX = re.compile(r"\s\(STUCK\)(?=\s*$)")
_ENDS_PARAGRAPH = re.compile(r"[\s>]*(?:$|```|~~~|(?:[-*+]|#{1,6}|\d{1,9}[.)])\s)")


def apply_marks(text: str, marks: Sequence[Mark]) -> str:
    """The list's text with the marks written in. A mark for a task that the list lacks is ignored."""
    if not marks:
        return text
    draft = _Draft(text)
    for mark in marks:
        draft.apply(mark)
        for key in mark.also:
            draft.apply(mark.but(key=key))
    return draft.text()


@dataclass(slots=True)
class _Line:
    # Lines are written out in this order. A new line's order extends that of the line it follows, so no row moves.
    order: tuple[int, ...]
    text: str
    ending: str


class _Draft:
    """The list and its tree, changed together so that one parse serves any number of marks."""

    def __init__(self, text: str) -> None:
        page = scan(text)
        self.bom = page.bom
        self.lines = [_Line((row,), *line) for row, line in enumerate(zip(page.lines, page.endings, strict=True))]
        self.source = page.lines
        self.newline = page.endings[0] or "\n"
        self.by_text: dict[str, list[Item]] = {}
        # Counted down, as a look at every sibling after each tick would be quadratic.
        self.unfinished: dict[Item, set[Item]] = {}
        for item in build_tree(page):
            self.by_text.setdefault(item.text, []).append(item)
            if item.parent and _blocks_parent(item):
                self.unfinished.setdefault(item.parent, set()).add(item)

    def text(self) -> str:
        *lines, last = sorted(self.lines, key=lambda line: line.order)
        return self.bom + "".join(line.text + (line.ending or self.newline) for line in lines) + last.text

    def apply(self, mark: Mark) -> None:
        equals = self.by_text.get(mark.key.text, [])
        if not 0 <= mark.key.place < len(equals) or (item := equals[mark.key.place]).state is None:
            return
        match mark.kind:
            case "done":
                self._finish(item)
            case "stuck":
                self._mark_stuck(item)
            case "open":
                self._reopen(item)
            case "split":
                self._split(item, mark.subtasks)
            case "dropped":
                self._untick(item)
            case "revised":
                pass
            case _:
                assert_never(mark.kind)

    def _finish(self, item: Item) -> None:
        if self.unfinished.get(item):
            return
        for box in item.boxes:
            if box_state(box) in ("open", "stuck"):
                self._write(item, box, "x")
        item.state = "done"
        if item.parent:
            self.unfinished.get(item.parent, set()).discard(item)
            self._finish(item.parent)

    def _untick(self, item: Item) -> None:
        for box in item.boxes:
            if box_state(box) == "done":
                self._write(item, box, " ")
        item.state = "open"
        if item.parent:
            self.unfinished.setdefault(item.parent, set()).add(item)
            self._untick(item.parent)

    def _mark_stuck(self, item: Item) -> None:
        if not item.children and own_state(map(box_state, item.boxes)) == "open":
            self._write(item, next(box for box in item.boxes if box_state(box) == "open"), "!")

    def _reopen(self, item: Item) -> None:
        for box in item.boxes:
            if box_state(box) == "stuck":
                self._write(item, box, " ")

    def _write(self, item: Item, box: Box, mark: str) -> None:
        line = self.lines[box.row]
        text = line.text[: box.column + 1] + mark + line.text[box.column + 2 :]
        if box.mark == "!":
            text = _STUCK_SUFFIX.sub("", text)
        elif mark == "!" and not _STUCK_SUFFIX.search(text):
            words = text.rstrip()
            text = words + syntax.STUCK + text[len(words) :]
        line.text = text
        item.boxes[item.boxes.index(box)] = replace(box, mark=mark)

    def _split(self, item: Item, subtasks: Sequence[str]) -> None:
        present = {"", *(child.text for child in item.children)}
        texts = [text for text in dict.fromkeys(map(syntax.key_text, subtasks)) if text not in present]
        if not texts or item.state == "done" or self._is_numbered_group(item):
            return
        self._reopen(item)
        indent = self._make_room(item)
        for text in texts:
            row = self._insert(item, f"{indent}- [ ] {text}")
            box = Box(row=row, column=len(indent) + 2, end=row + 1, mark=" ", text=text, gap=Gap(row))
            child = Item(row, text, None, [box], item.heading, box.gap, range(0), state="open")
            item.adopt(child)
            self.unfinished.setdefault(item, set()).add(child)
            insort(self.by_text.setdefault(text, []), child, key=lambda each: self.lines[each.row].order)
        # Prose directly below would be read as the last subtask's details.
        below = item.gap.after + 1
        if below < len(self.source) and not _ENDS_PARAGRAPH.match(self.source[below]):
            self._insert(item, indent.rstrip())

    def _make_room(self, item: Item) -> str:
        """Writes what must come before an item's subtasks, and returns their indent."""
        if item.is_heading:
            self._insert(item, "")
            self._insert(item, syntax.SUBTASKS)
            # An indented heading below would fall inside a subtask that is indented less.
            rest = (self.source[row] for row in range(item.gap.after + 1, len(self.source)))
            below = next((line for line in rest if line.strip()), "")
            return " " * min(len(below) - len(below.lstrip()), 3)
        indent = _indent(self.lines[item.row].text[: item.boxes[0].column])
        if item.gap.needs_blank:
            self._insert(item, indent.rstrip())
            item.gap = Gap(item.gap.after)
        return indent

    def _is_numbered_group(self, item: Item) -> bool:
        """Whether the item is a group by its number alone, so that lines under `1.` would part it from `1.1`."""
        first = item.children[0].boxes[0] if item.children and not item.is_heading else None
        if first is None or len(self.lines[first.row].order) > 1:
            return False
        return first.parent is None or first.parent.row != item.row

    def _insert(self, item: Item, text: str) -> int:
        anchor, row = self.lines[item.gap.after], len(self.lines)
        # A group and its last child end on the same line, and the child's new lines must come first.
        self.lines.append(_Line((*anchor.order, -len(item.lineage()), row), text, anchor.ending))
        return row


def _blocks_parent(item: Item) -> bool:
    """Whether the item keeps its parent from being ticked. Optional work does not, and an unknown mark does."""
    if item.state is None:
        return not item.boxes[0].optional and bool(item.text)
    return item.state != "done"


def _indent(before_box: str) -> str:
    """What a line must start with to lie inside the item: its quote marks, and spaces in place of its bullets."""
    spaced = re.sub(r">(?=\S)", "> ", before_box.expandtabs(4))
    return re.sub(r"[^>]", " ", spaced)
