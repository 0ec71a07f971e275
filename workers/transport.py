"""Where greenloop departs from kombu's Redis channel. It overrides private names, so kombu is pinned."""

from contextlib import suppress
from queue import Empty
from time import monotonic
from typing import Any

import structlog
from kombu.transport import redis as kombu_redis

from orchestrator.store.envelope import read_message
from workers.capacity import Capacity

log = structlog.get_logger()
_Channel: Any = kombu_redis.Channel


def install(capacity: Capacity, doorbell: str) -> None:
    """Sets `Transport.Channel`, because a transport of our own would hide the queues' lengths from Flower."""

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
            for stored in popped[1]:
                # One malformed message would otherwise kill the worker, and the next one that took it.
                if (message := read_message(stored, queue)) is None:
                    log.warning("A message that is not a step was dropped", queue=queue)
                elif queue in self.connection._callbacks:
                    capacity.take(queue)
                    self.connection._deliver(message, queue)
            return True

        def close(self) -> None:
            # When Redis has gone, the first try raises on the pending read and leaves the channel half closed.
            for _ in range(2):
                with suppress(*self.connection_errors):
                    super().close()
                    return
                self._in_poll = None
                self._fanout_queues.clear()

    kombu_redis.Transport.Channel = Channel
