"""Starts a command under launcher.py, for the back ends that have no process namespace."""

import marshal
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from workers.sandbox.backend import Launch
from workers.sandbox.launcher import Confinement
from workers.sandbox.output import Running

LAUNCHER = Path(__file__).with_name("launcher.py")


@contextmanager
def readable_descriptor(data: bytes) -> Iterator[int]:
    """A descriptor from which a child can read the data."""
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        yield file.fileno()


@contextmanager
def supervised(launch: Launch, confinement: Confinement | None = None) -> Iterator[Running]:
    with readable_descriptor(
        marshal.dumps((os.getpid(), launch.argv, str(launch.cwd), launch.env, confinement))
    ) as plan:
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", LAUNCHER, str(plan)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[plan, confinement[0]] if confinement else [plan],
            # The launcher is not confined, so the command's own variables must not steer its loader.
            env={name: value for name, value in os.environ.items() if name in ("LD_LIBRARY_PATH", "LANG", "LC_ALL")},
            start_new_session=True,
        )

    def end() -> None:
        assert process.stdin is not None
        with suppress(BrokenPipeError):
            process.stdin.write(b"\n")

    with process:
        yield Running(process, end)
