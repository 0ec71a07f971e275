"""The liveness probe and the watchdog of a long-running process."""

import faulthandler
import threading
import time
from contextlib import closing

from redis import RedisError

from orchestrator.store import presence
from orchestrator.store.connection import Store


def is_stuck(url: str, role: str) -> bool:
    """True if Redis takes writes from this host, and yet has no heartbeat from the process with this role.

    While Redis is away no process is stuck: a restart would only lose the results that a worker holds.
    """
    with closing(Store(url)) as store:
        try:
            presence.announce(store, [])
            return not presence.is_present(store, presence.on_this_host(role))
        except RedisError:
            return False


def start_watchdog(url: str, role: str, seconds: float) -> None:
    """Ends this process, with every thread's traceback, once it has been stuck for that long.

    It is for a supervisor that restarts what ends and acts on no probe, as Docker does. The timer runs outside the
    interpreter, so it also ends a process in which no Python runs any more.
    """

    def watch() -> None:
        while True:
            if not is_stuck(url, role):
                faulthandler.dump_traceback_later(seconds, exit=True)
            time.sleep(seconds / 8)

    faulthandler.dump_traceback_later(seconds, exit=True)
    threading.Thread(target=watch, daemon=True).start()
