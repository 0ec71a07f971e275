"""Starts a command under launcher.py, for the back ends that have no process namespace."""

import marshal
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from workers.workspace.sandbox.backend import Launch
from workers.workspace.sandbox.watch import Running

LAUNCHER = Path(__file__).with_name("launcher.py")
Confinement = tuple[int, bytes, tuple[int, int] | None]
"""A Landlock ruleset's descriptor and a seccomp filter. For a filter that notifies, also a socket on which to send the
descriptor of its notifications, and the number of the seccomp system call."""


@contextmanager
def handed_over(data: bytes) -> Iterator[int]:
    """A descriptor from which a child can read the data."""
    with tempfile.TemporaryFile() as file:
        file.write(data)
        file.seek(0)
        yield file.fileno()


def received(channel: socket.socket) -> int | None:
    """The next descriptor that a child sends, or None if the child has ended."""
    descriptors = socket.recv_fds(channel, 1, 1)[1]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return descriptors[0] if descriptors else None


@contextmanager
def supervised(launch: Launch, confinement: Confinement | None = None) -> Iterator[Running]:
    inherited = [confinement[0], *(confinement[2] or ())[:1]] if confinement else []
    with handed_over(marshal.dumps((os.getpid(), launch.argv, str(launch.cwd), launch.env, confinement))) as plan:
        process = subprocess.Popen(
            [sys.executable, "-I", "-S", LAUNCHER, str(plan)],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[plan, *inherited],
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
