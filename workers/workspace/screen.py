"""Rule four's one filter: bounds a text that is bound for a coder, and takes the lines of hidden files out of it."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from orchestrator.core.text import clip

HIDDEN = "[test source hidden]"
SHORTEST = 10
"""Shorter lines, such as `else:`, say nothing and turn up everywhere."""

_IGNORED = " \t\r\n\f\v\\\"'`"
_SQUASH = str.maketrans("", "", _IGNORED)
_KEPT = re.compile(f"[^{re.escape(_IGNORED)}]")
_COMMONPLACE = re.compile(
    r"\s*(from \S+ import [\w, ()*]+|import [\w., ]+|import .* from \S+|use \S+;|package \S+|@[\w.]+|\w+,?"
    r"|def __\w+__\(self[^)]*\).*:|raise NotImplementedError(\(\))?|return (None|True|False|self))\s*"
)


class Screen:
    """Lines are compared less their spaces, quotes and backslashes, so that one is found when quoted or in a repr."""

    def __init__(self, hidden: Iterable[str], visible: Callable[[list[str]], set[str]] = lambda lines: set()) -> None:
        """`visible` says which of some lines also stand in files that the coder may read."""
        self._visible = visible
        self._lines: dict[str, str] = {}
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)
        for text in hidden:
            for line in text.splitlines():
                squashed = line.translate(_SQUASH)
                if len(squashed) >= SHORTEST and squashed not in self._lines:
                    self._lines[squashed] = line.strip()
                    self._lengths[squashed[:SHORTEST]].add(len(squashed))

    def __call__(self, text: str, most: int = 12_000) -> str:
        # Cutting comes last, as half a hidden line would no longer be known.
        text = clip(text, 40 * most)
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
                pieces += [text[done : places[start]], HIDDEN] if places[start] >= done else []
                done = max(done, places[end - 1] + 1)
        screened = "".join([*pieces, text[done:]])
        return clip(
            re.sub(rf"({re.escape(HIDDEN)})(?:(?:[\s\"']|\\n|\bE\b)*+{re.escape(HIDDEN)})+", r"\1", screened), most
        )
