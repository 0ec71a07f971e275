"""The notes that planners leave for later tasks. They are a log: a correction is an entry that withdraws a note."""

from collections.abc import Iterable

from orchestrator.core.text import one_line

_WITHDRAWN = "No longer true: "


def entry(note: str, withdrawn: Iterable[str]) -> str:
    """What one task adds to the log. Empty if it has nothing to say."""
    return "\n".join(filter(None, [one_line(note, 600), *(_WITHDRAWN + one_line(each, 600) for each in withdrawn)]))


def standing(entries: Iterable[str]) -> list[str]:
    """The notes that no later entry has withdrawn, oldest first."""
    notes: list[str] = []
    for lines in (each.split("\n") for each in entries):
        withdrawn = {line.removeprefix(_WITHDRAWN) for line in lines if line.startswith(_WITHDRAWN)}
        notes = [note for note in notes if note not in withdrawn]
        if (note := one_line(" ".join(line for line in lines if not line.startswith(_WITHDRAWN)), 600)) not in notes:
            notes.append(note)
    return list(filter(None, notes))
