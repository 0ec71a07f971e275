"""The filter that takes the source lines of hidden tests out of any text that a coder will read."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from orchestrator.core.text import clip

HIDDEN = "[test source hidden]"
SHORTEST = 10
"""The length of the shortest line that is hidden. Shorter ones, such as `else:`, turn up everywhere."""

_IGNORED = " \t\r\n\f\v\\\"'`"
_SQUASH = str.maketrans("", "", _IGNORED)
_KEPT = re.compile(f"[^{re.escape(_IGNORED)}]")
_COMMONPLACE = re.compile(
    r"\s*(from \S+ import [\w, ()*]+|import [\w., ]+|import .* from \S+|use \S+;|package \S+|@[\w.]+|\w+,?"
    r"|def __\w+__\(self[^)]*\).*:|raise NotImplementedError(\(\))?|return (None|True|False|self)"
    # A lone string is an expected value or a description of the case, and the coder is owed both.
    r"""|[rb]?("{1,3}[^"]*"{1,3}|'{1,3}[^']*'{1,3}),?)\s*"""
)
_LINE_END = re.compile(r"(\n(?:E\b)?(?: *[-+>] )?|\\+n)")
_CUT = re.compile(r"(\n\[… [\d,]+ characters cut …\]\n|\.\.\.)")


class HiddenTestFilter:
    """Replaces the lines of hidden files in a text, and cuts the text to a length.

    Lines are compared without spaces, quotes and backslashes, so that one is found when quoted or in a repr.
    """

    def __init__(self, hidden: Iterable[str], visible: Callable[[list[str]], set[str]] = lambda lines: set()) -> None:
        """`visible` says which of some lines also stand in files that the coder may read."""
        self._visible = visible
        self._lines: dict[str, str] = {}
        self._all: set[str] = {""}
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)
        for text in hidden:
            for line in text.splitlines():
                squashed = line.translate(_SQUASH)
                self._all.add(squashed)
                if len(squashed) >= SHORTEST and squashed not in self._lines:
                    self._lines[squashed] = line.strip()
                    self._lengths[squashed[:SHORTEST]].add(len(squashed))

    def __call__(self, text: str, most: int = 12_000) -> str:
        # Cutting comes last, as half a hidden line would no longer be known.
        text = self._without_halves(clip(text, 40 * most))
        squashed = text.translate(_SQUASH)
        found = [
            (start, start + length, line)
            for start in range(len(squashed))
            for length in self._lengths.get(squashed[start : start + SHORTEST], ())
            if (line := self._lines.get(squashed[start : start + length])) and start + length <= len(squashed)
            if not _COMMONPLACE.fullmatch(line)
        ]
        if not found:
            return clip(text, most)
        allowed = self._visible(sorted({line for _, _, line in found}))
        places = [kept.start() for kept in _KEPT.finditer(text)]
        pieces, done = [], 0
        for start, end, line in sorted(found):
            if line not in allowed:
                pieces.append(text[done : places[start]])
                done = max(done, places[end - 1] + 1)
        return clip(self._joined([*pieces, text[done:]]), most)

    def _joined(self, pieces: list[str]) -> str:
        """Joins the pieces between hidden lines. Short and commonplace test lines that adjoin a hidden one go too."""
        kept = []
        for at, piece in enumerate(pieces):
            parts = _LINE_END.split(piece)
            others = [n for n in range(0, len(parts), 2) if parts[n].translate(_SQUASH) not in self._all]
            is_first, is_last = at == 0, at == len(pieces) - 1
            if others:
                kept.append(
                    "".join(parts[0 if is_first else max(others[0] - 1, 0) : None if is_last else others[-1] + 2])
                )
            elif is_first or is_last:
                kept.append(piece if is_first and is_last else "")
        return HIDDEN.join(kept)

    def _without_halves(self, text: str) -> str:
        """Drops what is left of a hidden line on either side of an earlier cut: ours, or one in a long repr."""
        parts = _CUT.split(text)
        for at in range(1, len(parts), 2):
            *before, head = _LINE_END.split(parts[at - 1])
            tail, *after = _LINE_END.split(parts[at + 1])
            ours = parts[at] != "..."
            start, end = head.translate(_SQUASH), tail.translate(_SQUASH)
            if (ours or (before and "\\" in before[-1])) and any(line.startswith(start) for line in self._all):
                parts[at - 1] = parts[at - 1].removesuffix(head)
            if (ours or (after and "\\" in after[0])) and any(line.endswith(end) for line in self._all):
                parts[at + 1] = parts[at + 1].removeprefix(tail)
        return "".join(parts)
