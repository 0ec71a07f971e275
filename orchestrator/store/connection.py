"""The connection to Redis: checks that the database is fit for use, and runs the Lua scripts."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.resources import files
from typing import Any

import hiredis
import redis
from redis._parsers import BaseParser
from redis.backoff import NoBackoff
from redis.exceptions import NoScriptError, OutOfMemoryError
from redis.retry import Retry

from orchestrator.core.errors import InputError
from orchestrator.store import keys
from orchestrator.store.failover import NotPrimary, following_primary

FORMAT_VERSION = 3
OLDEST_FORMAT = 2
CONNECTION_SECONDS = 10
Argument = str | bytes | float
Command = tuple[Argument, ...]
_pack: Any = hiredis.pack_command
_quiet_until: dict[str, float] = {}
"""For each chore that has failed, the time before which it is not logged again."""


class Unavailable(redis.ResponseError):
    """Redis is up, but its disk is full, its replicas are away, a script holds it, or it has cut a wait short."""


OUTAGES = (redis.ConnectionError, redis.TimeoutError, OutOfMemoryError, Unavailable)
"""Transient errors, after which the same command may be sent again: every script is idempotent."""


@contextmanager
def logging_errors(chore: str) -> Iterator[None]:
    """Logs and swallows an error in one round of a recurring chore, so that its loop and the next chore go on."""
    try:
        yield
    except OUTAGES:
        pass
    except Exception:
        if time.monotonic() < _quiet_until.get(chore, 0):
            return
        _quiet_until[chore] = time.monotonic() + 60
        # Imported late, as most commands never log.
        import structlog

        # The log itself may be what fails, as on a full disk.
        with suppress(Exception):
            structlog.get_logger().exception(f"{chore} failed, and is tried again")


class Store:
    """A pool of connections to the Redis database, which threads may share."""

    def __init__(self, url: str) -> None:
        # redis-py has no types for these, so they would pass for mistakes of ours.
        BaseParser.EXCEPTION_CLASSES.update(dict.fromkeys(("MISCONF", "NOREPLICAS", "BUSY", "UNBLOCKED"), Unavailable))
        try:
            # The pool is not limited here, as the number of threads already limits it.
            self.redis: Any = redis.Redis.from_url(
                url,
                socket_timeout=15,
                socket_connect_timeout=5,
                max_connections=2**20,
                protocol=2,
                # A replica has written nothing, so any command may go again, to where the address leads now.
                retry=Retry(NoBackoff(), 1, (NotPrimary,)),
            )
        except ValueError:
            raise InputError("GREENLOOP_REDIS_URL must begin with redis://, rediss:// or unix://") from None
        pool = self.redis.connection_pool
        pool.connection_class = following_primary(pool.connection_class, CONNECTION_SECONDS)
        self.url = url

    def script(self, name: str, keys: list[str], *arguments: Argument) -> Any:
        """Runs the script of this name in `lua/`."""
        source, sha = _script(name)
        try:
            return self._execute("EVALSHA", sha, len(keys), *keys, *arguments)
        except NoScriptError:
            return self._execute("EVAL", source, len(keys), *keys, *arguments)

    def ask(self, *commands: Command) -> list[Any]:
        """Sends several commands in one round trip, and returns their replies."""
        pipeline = self.redis.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        return list(pipeline.execute())

    def now(self) -> float:
        seconds, microseconds = self.redis.time()
        return float(seconds + microseconds / 1e6)

    def close(self) -> None:
        self.redis.close()

    def _execute(self, *command: Argument) -> Any:
        return self.redis.execute_command(*command)


class DedicatedStore(Store):
    """A store with a Redis connection of its own, for one thread's hot loop. Its caller must retry after an outage."""

    def __init__(self, store: Store) -> None:
        self.redis, self.url = store.redis, store.url
        self._connection = store.redis.connection_pool.make_connection()

    @property
    def opened(self) -> float:
        """When the connection was made. A new connection may lead to another server."""
        return float(self._connection.opened)

    def ask(self, *commands: Command) -> list[Any]:
        """Sends several commands in one round trip, and returns their replies unparsed."""
        if commands:
            self._connection.connect()
            self._connection.send_packed_command([b"".join(map(_pack, commands))], check_health=False)
        try:
            return [self._connection.read_response() for _ in commands]
        except redis.ResponseError:
            # Later replies may be on their way.
            self._connection.disconnect()
            raise

    def script_after(self, blocking: Command, name: str, keys: list[str], *arguments: Argument) -> Any:
        """Pipelines a script behind a blocking command.

        Redis runs it the moment that the wait ends, so it shares the fsync of the write that ended it.
        """
        return self.ask(blocking, ("EVALSHA", _script(name)[1], len(keys), *keys, *arguments))[1]

    def _execute(self, *command: Argument) -> Any:
        return self.ask(command)[0]


def connect(url: str) -> Store:
    """Opens a store, checks the server and the data's format, and raises an older format to today's."""
    store = Store(url)
    try:
        info = store.redis.info()
        _check_server(info)
        check_format(found := store.redis.get(keys.FORMAT))
        if int(found or 0) < FORMAT_VERSION:
            _raise_format(store)
    except redis.RedisError as error:
        raise InputError(f"Redis cannot be used; check GREENLOOP_REDIS_URL. {error}") from None
    return store


def check_format(stored: bytes | None) -> None:
    found = (stored or b"0").decode(errors="replace").strip()
    if not found.isdecimal() or int(found) > FORMAT_VERSION:
        raise InputError(f"This data has format {found[:20]}, from a newer greenloop. Upgrade greenloop to open it.")
    if 0 < int(found) < OLDEST_FORMAT:
        raise InputError(f"This data has format {found}, which no release wrote. Use a new data folder or database.")


def _raise_format(store: Store) -> None:
    """Raises the stored format's version, unless an older process is at work.

    We read its records, but it could not read ours.
    """
    if not store.script("format", [keys.FORMAT, keys.PRESENCE], FORMAT_VERSION):
        raise InputError(
            "An older greenloop is at work in this Redis, and could not read what this one writes."
            " Stop its orchestrators, workers and runs, and try again in 15 s."
        )


def _check_server(info: dict[str, Any]) -> None:
    if int(str(info["redis_version"]).partition(".")[0]) < 7:
        raise InputError(f"greenloop needs Redis 7 or later, or Valkey. This is Redis {info['redis_version']}.")
    if info.get("cluster_enabled"):
        raise InputError(
            "Redis Cluster cannot change a session and its queue in one transaction. Use one Redis database."
        )
    if info.get("maxmemory") and info.get("maxmemory_policy") != "noeviction":
        raise InputError("This Redis deletes keys when it is full. Set its maxmemory-policy to noeviction.")


@cache
def _script(name: str) -> tuple[bytes, str]:
    folder = files(__package__).joinpath("lua")
    source = folder.joinpath("prelude.lua").read_bytes() + folder.joinpath(f"{name}.lua").read_bytes()
    return source, hashlib.sha1(source, usedforsecurity=False).hexdigest()
