"""Transcripts: what a session's agents said and did, read from its journal."""

from collections.abc import Collection, Iterator
from typing import Any

from orchestrator.core.context.history import History, histories
from orchestrator.store import sessions
from orchestrator.store.connection import Store

Entry = dict[str, Any]


def entries(store: Store, id: str, start: int, count: int) -> list[Entry]:
    return sessions.journal(store, id, start, start + count - 1)


def lengths(store: Store, ids: Collection[str]) -> dict[str, int]:
    return sessions.journal_lengths(store, ids)


def contexts(store: Store, id: str) -> list[tuple[str, History]]:
    """The history of each agent's context in a session and its tasks, with the id of the session that has it."""
    ids = (id, *sessions.tasks_of(store, id))
    return [(each, history) for each in ids for history in histories(sessions.journal(store, each))]


class TranscriptTail:
    """Reads the transcripts of a session and its tasks as they grow."""

    def __init__(self, store: Store, id: str) -> None:
        self._store, self._id = store, id
        self._read: dict[str, int] = {}

    def new_entries(self) -> Iterator[Entry]:
        for id in (self._id, *sessions.tasks_of(self._store, self._id)):
            found = sessions.journal(self._store, id, self._read.get(id, 0))
            self._read[id] = self._read.get(id, 0) + len(found)
            yield from (entry | {"session": id} for entry in found)
