"""A short listing of a repository's files, for an agent that has yet to look at it."""

from collections import defaultdict, deque
from collections.abc import Container, Iterable

from orchestrator.core.text import clip, plural

LONGEST = 4000


def describe_files(paths: Iterable[str], most: int = LONGEST) -> str:
    """Lists each folder's entries on one line. Where not all fit in `most` characters, the deepest are only counted."""
    entries: defaultdict[str, dict[str, int]] = defaultdict(dict)
    for path in paths:
        folder, (*folders, name) = "", path.split("/")
        for each in (f"{each}/" for each in folders):
            entries[folder][each] = entries[folder].get(each, 0) + 1
            folder += each
        entries[folder][name] = 0

    def line(folder: str, opened: Container[str] = ()) -> str:
        shown = {name: count for name, count in entries[folder].items() if folder + name not in opened}
        names = (f"{name} ({plural(count, 'file')})" if count else name for name, count in shown.items())
        return f"{folder or './'}: {', '.join(names)}" if shown else ""

    opened: set[str] = set()
    waiting, room = deque([""]), most
    while waiting:
        folder = waiting.popleft()
        if (size := len(line(folder)) + 1) <= room or not folder:
            opened.add(folder)
            room -= size
            inner = {name: count for name, count in entries[folder].items() if count and not name.startswith(".")}
            waiting += (folder + name for name in sorted(inner, key=lambda name: -inner[name]))
    text = "\n".join(filter(None, (line(folder, opened) for folder in sorted(opened))))
    return clip(text.encode(errors="replace").decode(), most)
