"""Redis connections that follow the primary through a failover.

A failover points the address at another server, and may leave the old one running with its connections open.
"""

import re
import socket
import threading
import time
from contextlib import suppress
from typing import Any
from weakref import WeakSet

import redis
from redis.exceptions import MasterDownError, ReadOnlyError

_DEMOTED = re.compile(r"discarded because of: READONLY|instance state changed")
"""Redis's replies to a transaction, and to a blocking command, if it is demoted during them.

They have no code of their own.
"""
_open: WeakSet["_FollowsPrimary"] = WeakSet()
_lock = threading.Lock()


class NotPrimary(redis.ConnectionError):
    """The server is a replica. The next connection looks the address up again."""


def following_primary(connection_class: type, lifetime: float = float("inf")) -> type:
    """A subclass of one of redis-py's connection classes, which refuses a replica and leaves a demoted primary.

    A process that only reads is never told of a demotion, so a connection is also renewed after `lifetime` seconds.
    """
    return type(connection_class.__name__, (_FollowsPrimary, connection_class), {"_lifetime": lifetime})


_Connection: Any = redis.connection.AbstractConnection


class _FollowsPrimary(_Connection):  # type: ignore[misc]
    opened = 0.0

    def connect(self) -> None:
        """Connects, or renews an old connection.

        A pool calls this each time that it hands one out, when no reply is due on it.
        """
        if self._sock and time.monotonic() - self.opened > self._lifetime:
            # Asked before it goes, as it may be the only one of the process's connections that could find out.
            with suppress(redis.RedisError):
                self._check_role()
            self.disconnect()
        if not self._sock:
            super().connect()

    def on_connect_check_health(self, check_health: bool = True) -> None:
        super().on_connect_check_health(check_health)
        self._check_role()
        self.opened = time.monotonic()
        with _lock:
            _open.add(self)

    def read_response(self, *arguments: Any, **options: Any) -> Any:
        try:
            return super().read_response(*arguments, **options)
        except redis.ResponseError as error:
            if not isinstance(error, ReadOnlyError | MasterDownError) and not _DEMOTED.search(str(error)):
                raise
            self._hang_up_all()
            self.disconnect()
            raise NotPrimary(f"{self._host_error()} is no longer the primary.") from error

    def _check_role(self) -> None:
        # HELLO needs no right. A proxy may not know it, and then the first write tells.
        with suppress(redis.ResponseError):
            self.send_command("HELLO", check_health=False)
            said = super().read_response()
            about = said if isinstance(said, dict) else dict(zip(said[::2], said[1::2], strict=True))
            if about.get(b"role") == b"replica":
                self._hang_up_all()
                raise NotPrimary(f"{self._host_error()} is a replica, and greenloop needs the primary.")

    def _hang_up_all(self) -> None:
        """Ends the process's connections to this address: a subscriber, such as Celery's, would wait on for ever.

        Their own threads find them broken, and connect again as after any outage.
        """
        with _lock:
            others = [each for each in _open if each._host_error() == self._host_error()]
        for each in others:
            if sock := each._sock:
                with suppress(OSError):
                    # Past the TLS layer, whose state belongs to the thread that is reading.
                    socket.socket.shutdown(sock, socket.SHUT_RDWR)
