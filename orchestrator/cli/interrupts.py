"""Signal handlers for stopping a command."""

import signal
import threading

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def stop_signal() -> threading.Event:
    """An event that SIGINT or SIGTERM sets."""
    stop = threading.Event()
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, lambda *_: stop.set())
    return stop


def interrupt_once() -> None:
    """Has the first SIGINT, SIGTERM or SIGHUP raise KeyboardInterrupt.

    Later ones are ignored, so that they cannot cut the clean-up short.
    """
    for name in _ENDINGS:
        # nohup ignores SIGHUP, and means it.
        if name != signal.SIGHUP or signal.getsignal(name) != signal.SIG_IGN:
            signal.signal(name, _interrupt)


def _interrupt(*_: object) -> None:
    for name in _ENDINGS:
        signal.signal(name, signal.SIG_IGN)
    raise KeyboardInterrupt
