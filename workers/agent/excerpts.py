"""Excerpts: the lines that the planner names, quoted in a later agent's brief so that it need not search again."""

import posixpath
import re
from collections.abc import Callable, Iterable

from workers.agent.textfile import TextFile, shown
from workers.git.clone import PLAIN, Clone

LONGEST = 20_000
_RANGE = re.compile(r"(.*?)(?::(\d{1,9})(?:-(\d{1,9}))?)?", re.DOTALL)


def quote(clone: Clone, tree: str, ranges: Iterable[str], hidden: Callable[[str], bool] | None = None) -> str:
    """The text of each `path` or `path:first-last` in the tree. What is `hidden`, or is no text file, is left out."""
    wanted: dict[str, list[range]] = {}
    for each in filter(None, (_RANGE.fullmatch(each.strip()) for each in ranges)):
        path = posixpath.normpath(each[1])
        if clone.files(tree).get(path, ("",))[0] in PLAIN and not (hidden and hidden(path)):
            last = int(each[3] or each[2] or 10**9)
            wanted.setdefault(path, []).append(range(max(int(each[2] or 1), 1), last + 1))
    parts, room = [], LONGEST
    for path, content in clone.read(tree, wanted).items():
        try:
            lines = shown(TextFile(path, content, clone.encoding(tree, path)).text).removesuffix("\n").split("\n")
        except ValueError:
            continue
        for span in _merged(wanted[path], len(lines)):
            text = "\n".join(lines[span.start - 1 : span.stop - 1])
            heading = f"== {path}, lines {span.start}-{span.stop - 1} of {len(lines)}"
            fits = len(text) <= room
            parts.append(f"{heading}\n{text}" if fits else f"{heading}: too long to quote")
            room -= len(text) * fits
    return "\n".join(parts)


def _merged(spans: list[range], total: int) -> list[range]:
    """The spans in order, within a file of `total` lines, and with those that touch made one."""
    merged: list[range] = []
    for span in sorted(spans, key=lambda span: span.start):
        if not (span := range(span.start, min(span.stop, total + 1))):
            continue
        if merged and span.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(span.stop, merged[-1].stop))
        else:
            merged.append(span)
    return merged
