"""Finds the headings and checkboxes of a Markdown text. A row is a 0-based line number."""

import re
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from orchestrator.core.errors import InputError
from orchestrator.core.tasklist import syntax
from orchestrator.core.tasklist.stray_boxes import has_empty_box, has_open_box, starts_with_ticked_box

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

MAX_CHARACTERS = 10_000_000
MAX_LINES = 200_000
MAX_NESTING = 32

_LINE_END = re.compile(r"(\r\n|\r|\n)")
# Replaced one for one, so that a column in the parsed text is the same column in the user's.
_ODD_SPACE = re.compile("[\xa0\u2000-\u200b\u202f\u205f\u3000\ufeff]")
_RAW_HTML = re.compile(r"\s*<(?:(!--)|(pre|script|style|textarea)\b)", re.I)


@dataclass(slots=True)
class Gap:
    """The place where new lines can be inserted at the end of an item or a section."""

    after: int
    # An HTML block takes in every line up to a blank one.
    needs_blank: bool = False


@dataclass(slots=True, eq=False)
class Heading:
    row: int
    body: int
    level: int
    text: str
    parent: "Heading | None"
    gap: Gap
    end: int


@dataclass(slots=True, eq=False)
class Box:
    """A list item that starts with a checkbox. `mark` is the text between its brackets."""

    row: int
    column: int
    end: int
    mark: str
    text: str
    gap: Gap
    optional: bool = False
    parent: "Box | None" = None
    heading: Heading | None = None
    is_subtask: bool = False


@dataclass(slots=True)
class MarkdownPage:
    """A parsed list: its lines, headings and boxes, and the warnings about them."""

    bom: str
    lines: list[str]
    endings: list[str]
    headings: list[Heading] = field(default_factory=list)
    boxes: list[Box] = field(default_factory=list)
    # Rows in code fences, comments and front matter.
    inert: set[int] = field(default_factory=set)
    warnings: list[tuple[int, str]] = field(default_factory=list)
    # The rows of boxes that are not ticked, and that no task will tick. Each has the reason.
    skipped: dict[int, str] = field(default_factory=dict)

    def skip(self, row: int, why: str) -> None:
        self.warnings.append((row, why))
        self.skipped.setdefault(row, why)


def split_lines(text: str) -> tuple[list[str], list[str]]:
    """The lines and their endings. `str.splitlines` also breaks at form feeds, which editors and Markdown do not."""
    parts = _LINE_END.split(text)
    return parts[::2], [*parts[1::2], ""]


def scan(text: str) -> MarkdownPage:
    """Parses a list. The caller may add warnings and skipped boxes; all else is cached, and must not be changed."""
    page = _scan(text)
    return replace(page, warnings=[*page.warnings], skipped={**page.skipped})


# Parsing is most of the cost of a list, and for each task a run reads and marks the same texts several times.
@lru_cache(4)
def _scan(text: str) -> MarkdownPage:
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The list has more than {MAX_CHARACTERS:,} characters. Divide it into several files.")
    bom = "\ufeff" if text.startswith("\ufeff") else ""
    page = MarkdownPage(bom, *split_lines(text[len(bom) :]))
    if len(page.lines) - (not page.lines[-1]) > MAX_LINES:
        raise InputError(f"The list has more than {MAX_LINES:,} lines. Divide it into several files.")
    skipped = _front_matter(page.lines)
    page.inert.update(range(skipped))
    source = _ODD_SPACE.sub(" ", "\n" * skipped + "\n".join(page.lines[skipped:]))
    _Walk(page, _parser().parse(source + "\n")).run()
    _report_strays(page)
    return page


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # The parser drops in silence what lies past maxNesting, so our own limit must come first.
    return MarkdownIt("commonmark", {"maxNesting": 2 * MAX_NESTING + 8}).disable(["inline", "text_join", "reference"])


def _front_matter(lines: list[str]) -> int:
    if len(lines) < 3 or lines[0].rstrip() != "---" or not re.match(r"[\w-]+:", lines[1]):
        return 0
    for row in range(2, len(lines)):
        if lines[row].rstrip() in ("---", "..."):
            return row + 1
        if has_empty_box(lines[row]) or starts_with_ticked_box(lines[row]):
            break
    return 0


def _margin(line: str) -> int:
    line = _ODD_SPACE.sub(" ", line).expandtabs(4)
    return len(line) - len(line.lstrip(" >"))


class _Walk:
    """One pass over the parser's tokens, which fills in a page."""

    def __init__(self, page: MarkdownPage, tokens: "list[Token]") -> None:
        self.page = page
        self.tokens = tokens
        self.sections: list[Heading] = []
        # The list items that enclose the current token and have a box, with the level of their content.
        self.enclosing: list[tuple[int, Box]] = []
        self.in_subtasks = False

    def run(self) -> None:
        for index, token in enumerate(self.tokens):
            if token.map is None or token.type == "inline":
                continue
            start, end = token.map
            if token.level > 2 * MAX_NESTING:
                raise InputError(f"Line {start + 1} is nested more than {MAX_NESTING} levels deep. Flatten the list.")
            while self.enclosing and self.enclosing[-1][0] > token.level:
                self.enclosing.pop()
            if token.level == 0:
                self.in_subtasks = start > 0 and self.page.lines[start - 1].strip() == syntax.SUBTASKS
            if token.type == "list_item_open":
                self._check_indent(start)
                self._item(index, end)
            elif token.type == "heading_open" and token.level == 0:
                self._heading(start, end, int(token.tag[1]), self.tokens[index + 1].content)
            else:
                self._block(token, start, end)

    def _heading(self, start: int, end: int, level: int, words: str) -> None:
        while self.sections and self.sections[-1].level >= level:
            self.sections.pop().end = start
        parent = self.sections[-1] if self.sections else None
        heading = Heading(start, end, level, syntax.key_text(words), parent, Gap(end - 1), len(self.page.lines))
        self.sections.append(heading)
        self.page.headings.append(heading)

    def _check_indent(self, row: int) -> None:
        """Warns of an item that looks nested but is not, as with two spaces under `1. [ ]`."""
        if not self.page.boxes or (above := self.page.boxes[-1]).end != row:
            return
        if _margin(self.page.lines[row]) > _margin(self.page.lines[above.row]):
            message = f"this is indented too little to lie under line {above.row + 1}. Line it up with that box."
            self.page.warnings.append((row, message))

    def _item(self, index: int, end: int) -> None:
        opening, inline = self.tokens[index + 1 : index + 3]
        # A line of dashes under a task makes its text a heading.
        if opening.type != "paragraph_open" and not (opening.type == "heading_open" and opening.markup in "-="):
            return
        words = inline.content.partition("\n")[0]
        found = syntax.BOX.match(words)
        # spec-kit's notes explain the parallel mark in a bullet that starts with it.
        if not found or found["mark"] == "P" or inline.map is None:
            return
        row = inline.map[0]
        line = self.page.lines[row]
        column = line.index("[")
        box = Box(
            row=row,
            column=column,
            end=end,
            mark=found["mark"],
            optional=bool(found["optional"]),
            text=syntax.key_text(line[column + found.end() :]),
            parent=self.enclosing[-1][1] if self.enclosing else None,
            heading=self.sections[-1] if self.sections else None,
            gap=Gap(row),
            is_subtask=self.in_subtasks,
        )
        self.page.boxes.append(box)
        self.enclosing.append((opening.level, box))

    def _block(self, token: "Token", start: int, end: int) -> None:
        if token.type == "hr" or not self._hide(token, start, end):
            return
        if token.level == 0 and self.sections:
            gap = self.sections[-1].gap
        elif self.enclosing and self.enclosing[-1][0] == token.level:
            gap = self.enclosing[-1][1].gap
        else:
            return
        while end - 1 > start and not self.page.lines[end - 1].replace(">", "").strip():
            end -= 1
        gap.after = end - 1
        gap.needs_blank = token.type == "html_block"

    def _hide(self, token: "Token", start: int, end: int) -> bool:
        """Notes the rows of a fence or comment. False for one that is never closed."""
        if token.type == "fence":
            kind, closed = "code fence", token.content.count("\n") == end - start - 2
        elif token.type == "html_block" and (raw := _RAW_HTML.match(token.content)):
            kind = "comment" if raw[1] else "HTML block"
            closed = ("-->" if raw[1] else f"</{raw[2].lower()}>") in token.content.lower()
        else:
            if token.type in ("paragraph_open", "html_block"):
                self._late_comment(end - 1)
            return True
        self.page.inert.update(range(start, end))
        lines = self.page.lines
        swallowed = range(start + 1, _next_opening(token, lines, start, end) if closed else min(end, len(lines)))
        if rows := [row for row in swallowed if has_open_box(lines[row])]:
            self.page.warnings.append((start, f"this {kind} is never closed, so the boxes in it are not read."))
            for row in rows:
                self.page.skip(row, f"this box is in the {kind} of line {start + 1}, so it is not read.")
        if closed and kind == "comment" and has_open_box(lines[end - 1].partition("-->")[2]):
            self.page.skip(end - 1, "this box follows a comment on its line, so it is not read. Put the comment last.")
        return closed

    def _late_comment(self, row: int) -> None:
        last = self.page.lines[row]
        if "<!--" in last and "-->" not in (rest := last.rpartition("<!--")[2]) and "`" not in rest:
            self.page.warnings.append((row, "a comment hides later lines only if <!-- starts its line."))


def _next_opening(token: "Token", lines: list[str], start: int, end: int) -> int:
    """The row at which a second fence or comment opens inside this one, a sign that this one was never closed."""
    if token.type != "fence":
        opening = re.compile("<!--")
    elif token.info.strip().lower() in ("md", "markdown", syntax.VERBATIM):
        return start
    else:
        opening = re.compile(rf"^[\s>]*+{token.markup}+ ?\w")
    return next((row for row in range(start + 1, end) if opening.search(lines[row])), start)


def _report_strays(page: MarkdownPage) -> None:
    read = {box.row: box for box in page.boxes}
    cure = 'Write it as "- [ ] text", indented like its neighbours, with a blank line after any HTML.'
    stray = f"this box does not start a Markdown list item, so it is not read. {cure}"
    for row, line in enumerate(page.lines):
        if box := read.get(row):
            if has_empty_box(line[box.column :].partition("]")[2]):
                page.skip(row, "a second box on a line is not read. Give it its own line, or put it in `backticks`.")
        elif line and row not in page.inert:
            if has_open_box(line := _ODD_SPACE.sub(" ", line)):
                page.skip(row, stray)
            elif starts_with_ticked_box(line):
                page.warnings.append((row, stray))
