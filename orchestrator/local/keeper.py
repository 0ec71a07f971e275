"""Keeps processes running for as long as any command holds a shared lock on a file, and then ends them.

It runs as a script with the standard library alone, to start at once and stay small. The kernel drops a lock when its
holder dies, so even a command that is killed leaves nothing behind.
"""

import ctypes
import fcntl
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

PR_SET_PDEATHSIG = 1
RESTARTS = 5


def keep(users: str, commands: list[list[str]], stop_signal: int, grace: float, held: list[int]) -> None:
    """Runs the commands, and restarts any that exit, until nobody holds the lock on `users`.

    `held` are inherited locks. The children hold them too, so they last until every process has gone.
    """
    unused = threading.Event()
    users_lock = os.open(users, os.O_RDWR)

    def await_last_user() -> None:
        fcntl.flock(users_lock, fcntl.LOCK_EX)
        unused.set()

    def die_with_keeper() -> None:
        if sys.platform == "linux":
            ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, stop_signal)

    def start(command: list[str]) -> subprocess.Popen[bytes]:
        return subprocess.Popen(command, pass_fds=held, preexec_fn=die_with_keeper)

    children = [start(command) for command in commands]
    threading.Thread(target=await_last_user, daemon=True).start()
    failures: list[float] = []
    while not unused.wait(0.1):
        for i, child in enumerate(children):
            if child.poll() is not None:
                failures = [at for at in failures if time.monotonic() - at < 60] + [time.monotonic()]
                if len(failures) > RESTARTS:
                    unused.set()
                else:
                    children[i] = start(commands[i])
    for child in children:
        child.send_signal(stop_signal)
    deadline = time.monotonic() + grace
    for child in children:
        with suppress(subprocess.TimeoutExpired):
            child.wait(deadline - time.monotonic())
        child.kill()
        child.wait()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    keep(**json.loads(sys.argv[1]))
    os._exit(0)
