"""How a command hears that it is to stop."""

import signal
import threading

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def stop_signal() -> threading.Event:
    stop = threading.Event()
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, lambda *_: stop.set())
    return stop


def interrupt_once() -> None:
    """The first signal to end raises KeyboardInterrupt, and no later one cuts short the stopping that follows."""
    for name in _ENDINGS:
        # nohup ignores SIGHUP, and means it.
        if name != signal.SIGHUP or signal.getsignal(name) != signal.SIG_IGN:
            signal.signal(name, _interrupt)


def _interrupt(*_: object) -> None:
    for name in _ENDINGS:
        signal.signal(name, signal.SIG_IGN)
    raise KeyboardInterrupt
