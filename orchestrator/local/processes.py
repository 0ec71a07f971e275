"""Processes that commands share, reference-counted with file locks. The first user starts them, the last waits."""

import fcntl
import json
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

LONGEST_LOG = 5_000_000


class Service:
    """A group of processes that run while some command uses them.

    It has three lock files. `users` is shared by those commands, `alive` is held by the processes, and `door` is a
    mutex for joining and leaving.
    """

    def __init__(self, folder: Path, name: str, door: str | None = None) -> None:
        """Services that name the same `door` are joined and left one at a time."""
        self._stem, self._door = folder / name, folder / (door or name)
        self.log = self._stem.with_suffix(".log")
        self.users: IO[bytes] | None = None

    @contextmanager
    def joining(self) -> Iterator[bool]:
        """Yields whether the processes are running. If not, the caller is to `start` them inside this block."""
        with self._lock("door", fcntl.LOCK_EX):
            # A keeper that has lost its last user holds this lock until its processes have ended.
            self.users = self._lock("users", fcntl.LOCK_SH)
            yield self.running()

    def start(
        self,
        commands: Sequence[Sequence[str]],
        env: Mapping[str, str],
        stop: int,
        grace: float,
        held: Sequence[int] = (),
    ) -> int:
        """Starts the processes under keeper.py, and returns the keeper's process id."""
        oversized = self.log.exists() and self.log.stat().st_size > LONGEST_LOG
        with self._lock("alive", fcntl.LOCK_EX) as alive, self.log.open("wb" if oversized else "ab") as log:
            locks = [alive.fileno(), *held]
            users = str(self._stem.with_suffix(".users"))
            orders = {"users": users, "commands": commands, "stop_signal": stop, "grace": grace, "held": locks}
            self._keeper = subprocess.Popen(
                [sys.executable, "-I", "-S", str(Path(__file__).with_name("keeper.py")), json.dumps(orders)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self._stem.parent,
                env=env,
                pass_fds=locks,
                start_new_session=True,
            )
        return self._keeper.pid

    def lock_door(self) -> IO[bytes]:
        """Takes the mutex, so that nobody starts the processes until the caller closes the returned file."""
        return self._lock("door", fcntl.LOCK_EX)

    def remove_if_unused(self) -> None:
        """Deletes the files of processes that have ended. The caller must hold `lock_door`."""
        if not self.running() and self._free("users", fcntl.LOCK_EX):
            for suffix in (".log", ".users", ".alive"):
                self._stem.with_suffix(suffix).unlink(missing_ok=True)

    def leave(self) -> None:
        """Stops using the processes. The last user waits for them to end."""
        if self.users is None:
            return
        with self._lock("door", fcntl.LOCK_EX):
            self.users.close()
            self.users = None
            if not self._in_use():
                self._lock("alive", fcntl.LOCK_EX).close()
                if hasattr(self, "_keeper"):
                    self._keeper.wait()

    def hold_alive(self) -> IO[bytes]:
        """Makes the service count as running, with no process, until the caller closes the returned file."""
        return self._lock("alive", fcntl.LOCK_EX)

    def running(self) -> bool:
        return self._stem.with_suffix(".alive").exists() and not self._free("alive", fcntl.LOCK_SH)

    def log_tail(self) -> str:
        return " ".join(self.log.read_text(errors="replace").splitlines()[-2:])

    def _in_use(self) -> bool:
        # Nobody holds it, or the keeper does, which shuts out a shared lock as well.
        return not self._free("users", fcntl.LOCK_EX) and self._free("users", fcntl.LOCK_SH)

    def _free(self, name: str, mode: int) -> bool:
        try:
            self._lock(name, mode | fcntl.LOCK_NB).close()
        except BlockingIOError:
            return False
        return True

    def _lock(self, name: str, mode: int) -> IO[bytes]:
        with ExitStack() as on_failure:
            stem = self._door if name == "door" else self._stem
            file = on_failure.enter_context(stem.with_suffix(f".{name}").open("ab"))
            fcntl.flock(file, mode)
            on_failure.pop_all()
            return file
