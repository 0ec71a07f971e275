"""Server-sent events, fanned out from one reader of the change feed."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterable, Sequence

import structlog
from pydantic_core import to_json

from orchestrator.store.connection import OUTAGES, Store
from orchestrator.views import feed, transcript
from orchestrator.views.feed import FeedEntry

BATCH, BATCH_SECONDS = 2000, 0.14
"""Limits of a batch. The first event after a lull goes out at once. Those that follow go together."""
HEARTBEAT_SECONDS = 15
MOST_BEHIND = 300
Listener = Callable[[list[FeedEntry]], None]
Frames = dict[str | None, bytes]
"""The bytes to send to the streams that follow each session. None stands for those that follow all."""
log = structlog.get_logger()


class EventHub:
    """Reads the feed on a thread, and hands each batch to the listeners and to every open stream."""

    def __init__(self, store: Store, listeners: Sequence[Listener]) -> None:
        self._store, self._listeners = store, listeners
        self._position = feed.tip(store)
        self._streams: dict[asyncio.Queue[bytes], str | None] = {}
        self._journals: dict[str, int] = {}

    def serve(self, loop: asyncio.AbstractEventLoop, stop: threading.Event) -> None:
        position, beaten = self._position, time.monotonic()
        while not stop.is_set():
            if time.monotonic() - beaten > HEARTBEAT_SECONDS:
                beaten = time.monotonic()
                loop.call_soon_threadsafe(self._beat)
            try:
                entries = feed.read(self._store, position, BATCH_SECONDS, BATCH)
                grown = self._grown()
            except Exception as error:
                if not isinstance(error, OUTAGES):
                    log.exception("The feed cannot be read")
                stop.wait(0.5)
                continue
            position = entries[-1].id if entries else position
            if entries or grown:
                loop.call_soon_threadsafe(self._publish, entries, grown)
            for listener in self._listeners if entries else ():
                try:
                    listener(entries)
                except Exception:
                    log.exception("A signal was lost")
            stop.wait(BATCH_SECONDS if 0 < len(entries) < BATCH else 0)
        loop.call_soon_threadsafe(self._close)

    async def stream(self, session: str | None, after: str | None) -> AsyncIterator[bytes]:
        queue: asyncio.Queue[bytes] = asyncio.Queue()
        self._streams[queue], live_from = session, self._position
        try:
            if after and not await asyncio.to_thread(feed.reaches, self._store, after):
                yield b"event: gap\ndata: {}\n\n"
            while after and (found := await asyncio.to_thread(feed.read, self._store, after)):
                missed = [entry for entry in found if feed.position(entry.id) <= feed.position(live_from)]
                yield _frames(missed, [session])[session]
                after = missed[-1].id if len(missed) == len(found) else None
            # With an id from the start, a stream that breaks before its first event misses nothing.
            yield f"retry: 1000\nid: {live_from}\n\n".encode()
            while chunk := await queue.get():
                yield chunk
        except OUTAGES:
            return
        finally:
            self._streams.pop(queue, None)

    def _grown(self) -> dict[str, int]:
        """The new length of each followed transcript that has grown.

        The feed has no entry for that, so it is polled.
        """
        lengths = transcript.lengths(self._store, {id for id in list(self._streams.values()) if id})
        before, self._journals = self._journals, lengths
        return {id: length for id, length in lengths.items() if length != before.get(id, 0)}

    def _publish(self, entries: list[FeedEntry], grown: dict[str, int]) -> None:
        self._position = entries[-1].id if entries else self._position
        frames = _frames(entries, self._streams.values())
        for id in grown.keys() & frames.keys():
            frames[id] += b"event: transcript\ndata: %b\n\n" % to_json({"session": id, "entries": grown[id]})
        for queue, session in list(self._streams.items()):
            if queue.qsize() > MOST_BEHIND:
                self._drop(queue)
            elif frames[session]:
                queue.put_nowait(frames[session])

    def _beat(self) -> None:
        for queue in self._streams:
            if queue.empty():
                queue.put_nowait(b": still here\n\n")

    def _close(self) -> None:
        for queue in list(self._streams):
            self._drop(queue)

    def _drop(self, queue: asyncio.Queue[bytes]) -> None:
        """Closes a stream. Its client reconnects with its last id, and so misses nothing."""
        del self._streams[queue]
        queue.put_nowait(b"")


def _frames(entries: list[FeedEntry], followed: Iterable[str | None]) -> Frames:
    parts: dict[str | None, list[bytes]] = {session: [] for session in followed}
    for entry in entries if parts else ():
        frame = b"id: %b\ndata: %b\n\n" % (entry.id.encode(), to_json(feed.event_view(entry)))
        for session in parts.keys() & (None, entry.session, entry.run):
            parts[session].append(frame)
    return {session: b"".join(frames) for session, frames in parts.items()}
