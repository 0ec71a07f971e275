"""The stream of events that wait to be decided. An entry is deleted in the transaction that applies it."""

from contextlib import suppress
from dataclasses import dataclass

import redis

from orchestrator.core.events import Event
from orchestrator.store import keys
from orchestrator.store.connection import DedicatedStore, Store

BATCH = 50
"""How many events are read at once: enough to share a round trip and an fsync, and few enough not to delay workers."""
SET_ASIDE_KEPT = 1000


@dataclass(frozen=True, slots=True)
class StreamEntry:
    id: str
    session: str
    event: bytes


class Stream:
    """One orchestrator's membership of the stream's consumer group."""

    def __init__(self, line: DedicatedStore, consumer: str) -> None:
        self._line, self._redis = line, line.redis
        self._consumer = consumer

    def read(self, block_seconds: float | None) -> list[StreamEntry]:
        block = () if block_seconds is None else ("BLOCK", max(1, int(block_seconds * 1000)))
        group = ("GROUP", keys.GROUP, self._consumer)
        try:
            found = self._line.ask(("XREADGROUP", *group, "COUNT", BATCH, *block, "STREAMS", keys.EVENTS, ">"))[0]
        except redis.ResponseError as error:
            if not str(error).startswith("NOGROUP"):
                raise
            self.create()
            return []
        return _entries(found[0][1]) if found else []

    def create(self) -> None:
        with suppress(redis.ResponseError):
            self._redis.xgroup_create(keys.EVENTS, keys.GROUP, id="0", mkstream=True)

    def take_over(self, idle_seconds: float) -> list[StreamEntry]:
        """Claims the entries that were read that long ago and never applied."""
        whose = (keys.EVENTS, keys.GROUP, self._consumer)
        return _entries(self._line.ask(("XAUTOCLAIM", *whose, int(idle_seconds * 1000), "0-0", "COUNT", BATCH))[0][1])

    def deliveries(self, entry: StreamEntry) -> int:
        pending = self._redis.xpending_range(keys.EVENTS, keys.GROUP, entry.id, entry.id, 1)
        return int(pending[0]["times_delivered"]) if pending else 0

    def set_aside(self, entry: StreamEntry, reason: str, instead: Event | None) -> None:
        """Moves an entry to the dead-letter stream, and queues `instead` in its place."""
        fields = {"session": entry.session, "event": entry.event, "reason": reason}
        pipeline = self._redis.pipeline().xadd(keys.SET_ASIDE, fields, maxlen=SET_ASIDE_KEPT)
        if instead:
            pipeline.xadd(keys.EVENTS, {"session": entry.session, "event": instead.model_dump_json()})
        pipeline.xack(keys.EVENTS, keys.GROUP, entry.id).xdel(keys.EVENTS, entry.id).execute()

    def forget_idle_consumers(self, idle_seconds: float) -> None:
        for consumer in self._redis.xinfo_consumers(keys.EVENTS, keys.GROUP):
            if not consumer["pending"] and consumer["idle"] > idle_seconds * 1000:
                self._redis.xgroup_delconsumer(keys.EVENTS, keys.GROUP, consumer["name"])


def send(store: Store, session: str, event: Event) -> None:
    store.redis.xadd(keys.EVENTS, {"session": session, "event": event.but(at=store.now()).model_dump_json()})


def _entries(found: list[tuple[bytes, list[bytes]]]) -> list[StreamEntry]:
    entries = []
    for id, parts in found:
        fields = dict(zip(parts[::2], parts[1::2], strict=True))
        entries.append(
            StreamEntry(id.decode(), fields.get(b"session", b"").decode(errors="replace"), fields.get(b"event", b""))
        )
    return entries
