"""How files and search results are shown to an agent: numbered, and cut to a size that says what is left out."""

from collections import Counter
from dataclasses import dataclass

from orchestrator.core.text import plural, some

SHORT_FILE, FIRST_LINES = 10_000, 100
"""Where no number of lines is asked for, this many characters come whole. Of more, only the first lines come."""
LONGEST_READ, LONGEST_SEARCH, LONGEST_MATCH = 40_000, 8_000, 300


def numbered(text: str, first: int = 1, count: int | None = None, most: int = LONGEST_READ) -> tuple[str, int, int]:
    """Some lines of a text, each after its number and a tab; the number of the last; and how many the text has."""
    lines = text.removesuffix("\n").split("\n") if text else []
    rest = lines[first - 1 :]
    if count is None and sum(map(len, rest)) > SHORT_FILE:
        count = FIRST_LINES
    shown: list[str] = []
    for number, line in enumerate(rest[:count], first):
        row = f"{number}\t{line}"
        if len(row) > most:
            if not shown:
                shown.append(f"{row[:most]}[… {len(row) - most:,} characters cut]")
            break
        shown.append(row)
        most -= len(row) + 1
    return "\n".join(shown), first + len(shown) - 1, len(lines)


def page(text: str, first: int = 1, count: int | None = None) -> str:
    """What `read_file` answers."""
    shown, last, total = numbered(text, first, count)
    if not shown:
        return f"[The file has {plural(total, 'line')}.]"
    if last == total or last - first + 1 == count:
        return shown
    return f"{shown}\n[The file has {total:,} lines. For more, search it, or read from line {last + 1}.]"


@dataclass(frozen=True)
class _Hit:
    path: str
    number: int
    text: str


def matches(found: str, context: int) -> str:
    """What `search` answers, given the output of `git grep -nz`. With context, each path is written only once."""
    rows = (row.split("\0", 2) for row in found.split("\n"))
    hits = [_Hit(row[0], int(row[1]), row[2].removesuffix("\r")) for row in rows if len(row) == 3]
    shown: list[str] = []
    room, before = LONGEST_SEARCH, None
    for hit in hits:
        text = hit.text[:LONGEST_MATCH] + "…" * (len(hit.text) > LONGEST_MATCH)
        if not context:
            row = f"{hit.path}:{hit.number}:{text}"
        elif before is None or before.path != hit.path:
            row = f"== {hit.path}\n{hit.number}\t{text}"
        else:
            row = "--\n" * (hit.number > before.number + 1) + f"{hit.number}\t{text}"
        room, before = room - len(row) - 1, hit
        if room < 0:
            break
        shown.append(row)
    if left := Counter(hit.path for hit in hits[len(shown) :]):
        files = some((f"{path} ({count:,})" for path, count in left.items()), 15)
        shown.append(f"[Not shown: {plural(left.total(), 'line')}, in {files}. Narrow the pattern or the path.]")
    return "\n".join(shown) or "No match."
