"""Where greenloop departs from kombu's Redis channel. It overrides private names, so kombu is pinned."""

from collections.abc import Callable
from contextlib import suppress
from queue import Empty
from time import monotonic
from typing import Any

import structlog
from kombu import serialization
from kombu.transport import redis as kombu_redis
from pydantic_core import from_json

from orchestrator.store.envelope import PLAIN_JSON, read_message, step_envelope
from workers.capacity import Capacity

log = structlog.get_logger()
_PLAIN = {"content-type": PLAIN_JSON}
_Channel: Any = kombu_redis.Channel


def install(
    capacity: Capacity, doorbell: str, claim: Callable[[list[tuple[str, str]], str], set[tuple[str, str]]]
) -> None:
    """Sets `Transport.Channel`, because a transport of our own would hide the queues' lengths from Flower."""
    # kombu's own decoder is made anew for each message, to look for dates and decimals that a step's never holds.
    serialization.register("plain-json", None, from_json, PLAIN_JSON)

    class Channel(_Channel):  # type: ignore[misc]
        def _brpop_start(self, timeout: float | None = None) -> None:
            """Takes no more than there are free slots, so a busy worker holds nothing that an idle one could run."""
            wanted = self._queue_cycle.consume(len(self.active_queues))
            control = [queue for queue in wanted if not queue.startswith("greenloop.")]
            queues, count = capacity.offer(queue for queue in wanted if queue not in control)
            if queues:
                names = [*control, *queues, doorbell]
                self._in_poll, self._brpop_sent_at = self.client.connection, monotonic()
                self._in_poll.send_command("BLMPOP", self.brpop_timeout, len(names), *names, "RIGHT", "COUNT", count)

        def _brpop_read(self, **options: Any) -> bool:
            try:
                popped = self.client.connection.read_response()
            except self.connection_errors:
                self.client.connection.disconnect()
                raise
            finally:
                self._in_poll = None
            if not popped or (queue := popped[0].decode()) == doorbell:
                raise Empty
            self._queue_cycle.rotate(queue)
            # One malformed message would otherwise kill the worker, and the next one that took it.
            messages = [message for stored in popped[1] if (message := read_message(stored, queue))]
            if len(messages) < len(popped[1]):
                log.warning("A message that is not a step was dropped", queue=queue)
            if messages and queue in self.connection._callbacks:
                names = {(session, token): name for session, token, _, name in messages}
                claimed = claim(list(names), agent := messages[0][2])
                for dispatch, name in names.items():
                    if dispatch in claimed:
                        capacity.take(queue)
                        self.connection._deliver(step_envelope(*dispatch, agent, name) | _PLAIN, queue)
            return True

        def basic_consume(self, queue: str, no_ack: bool, *arguments: Any, **options: Any) -> None:
            """Nothing is kept for an acknowledgement that never comes."""
            super().basic_consume(queue, True, *arguments, **options)

        def close(self) -> None:
            # When Redis has gone, the first try raises on the pending read and leaves the channel half closed.
            for _ in range(2):
                with suppress(*self.connection_errors):
                    super().close()
                    return
                self._in_poll = None
                self._fanout_queues.clear()

    kombu_redis.Transport.Channel = Channel
