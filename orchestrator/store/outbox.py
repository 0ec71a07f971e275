"""The outbox of one webhook: its undelivered messages. They outlast the server, and several servers may share them."""

from orchestrator.store import changes, keys, records
from orchestrator.store.connection import Store

KEPT_SECONDS = 7 * 86_400


class Outbox:
    def __init__(self, store: Store, url: str) -> None:
        # The address is often a secret.
        name = records.digest(url.encode())
        self._store, self._owed, self._cursor = store, keys.outbox(name), keys.outbox_cursor(name)

    def cursor(self) -> str:
        """How far the change feed has been read for this webhook. A new webhook starts at the feed's end."""
        redis = self._store.redis
        while (found := redis.get(self._cursor)) is None:
            redis.set(self._cursor, changes.tip(self._store), nx=True, ex=KEPT_SECONDS)
        return str(found.decode())

    def enqueue(self, messages: list[bytes], read_from: str, read_to: str) -> None:
        """Adds the messages for a stretch of the feed and moves the cursor, unless another server has."""
        self._store.script("enqueue", [self._owed, self._cursor], read_from, read_to, KEPT_SECONDS, *messages)

    def take(self, seconds: float) -> bytes | None:
        """Leases a message that is due. It is due again after `seconds`, unless it is settled."""
        message: bytes | None = self._store.script("take", [self._owed], seconds)
        return message

    def postpone(self, message: bytes, until: float) -> None:
        self._store.redis.zadd(self._owed, {message: until}, xx=True)

    def settle(self, message: bytes) -> None:
        self._store.redis.zrem(self._owed, message)
