"""Runs a command under sandlock, whose supervisor lets it connect to its own TCP servers on loopback and to no others.

sandlock takes the one seccomp listener that a process may have, so the calls that `syscall_handler` judges are passed
on to it from here. The launcher loads this file by itself, so it imports nothing else of greenloop's.
"""

import ctypes
import errno
import os
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from ipaddress import ip_address
from itertools import takewhile
from pathlib import Path

import sandlock

# sandlock would import it only once this process is confined, and may not read it.
import sandlock._handler_ffi

LISTENING = "0A"
LONGEST_ADDRESS = 128
PIDFD_GETFD = 438
# sandlock would keep the output until the end, so it goes through the one descriptor that the command inherits.
_TO_OUR_OUTPUT = ["/bin/sh", "-c", 'exec "$@" >&0 2>&0 </dev/null', "sh"]
# Linux 6.8 has none of these. `syscall_handler` and the seccomp filter stand in for them.
_NEWER = ("SIGNAL_SCOPE", "ABSTRACT_UNIX_SOCKET_SCOPE", "FS_IOCTL_DEV")
_LIBC = ctypes.CDLL(None, use_errno=True)

Judge = Callable[[str, int, list[int]], bool]
"""Makes or refuses a call, given its name, thread and arguments. True if the kernel is still to make it."""


def run(argv: list[str], env: dict[str, str], grants: dict[str, bool], calls: dict[int, str], judge: Judge) -> int:
    """Runs the command, and returns its exit status. `grants` maps each readable path to whether it is writable."""
    os.dup2(1, 0)
    os.environ.clear()
    os.environ.update(env)
    sandbox = sandlock.Sandbox(
        # It becomes the host's name, which must resolve.
        name="localhost",
        fs_readable=[path for path, writable in grants.items() if not writable],
        fs_writable=[path for path, writable in grants.items() if writable],
        net_allow_bind=["*"],
        allow_degraded=[sandlock.Protection[name] for name in _NEWER],
    )
    handlers = [("connect", _OwnServers()), *((number, _Judged(name, judge)) for number, name in calls.items())]
    # sandlock warns there that it cannot be listed among the machine's sandboxes.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    try:
        result = sandbox.run_with_handlers([*_TO_OUR_OUTPUT, *argv], handlers)
    finally:
        os.dup2(1, 2)
    if result.error:
        raise OSError(result.error)
    os.write(1, result.stderr)
    return int(128 + result.signal if result.signal > 0 else result.exit_code)


class _Judged(sandlock.Handler):
    on_exception = sandlock.ExceptionPolicy.DENY_EPERM

    def __init__(self, name: str, judge: Judge) -> None:
        self._name, self._judge = name, judge

    def handle(self, call: sandlock.HandlerCtx) -> sandlock.NotifAction:
        try:
            goes_on = self._judge(self._name, call.pid, list(call.args))
        except OSError as failure:
            return sandlock.NotifAction.errno(failure.errno or errno.EPERM)
        return sandlock.NotifAction.continue_() if goes_on else sandlock.NotifAction.returns(0)


class _OwnServers(sandlock.Handler):
    """The rule for connections. sandlock refuses the command all of them, and this makes those to its own servers.

    sandlock's own rules know only fixed ports, and its `policy_fn` would have it trace every process and file.
    """

    on_exception = sandlock.ExceptionPolicy.DENY_EPERM

    def __init__(self) -> None:
        self._own: set[str] = set()

    # As a coroutine it runs in a thread of its own, so a server that is slow to accept holds up no other call.
    async def handle(self, call: sandlock.HandlerCtx) -> sandlock.NotifAction:  # type: ignore[override]
        # The copy that is checked is the one that is used.
        address = call.read(call.args[1], min(call.args[2], LONGEST_ADDRESS)) or b""
        error = self._refusal(address) or _connect(call.pid, call.args[0], address)
        return sandlock.NotifAction.errno(error) if error else sandlock.NotifAction.returns(0)

    def _refusal(self, address: bytes) -> int:
        """The error for this address, or 0. To the command, another's port is one on which nobody listens."""
        family, port = int.from_bytes(address[:2], sys.byteorder), int.from_bytes(address[2:4])
        if family not in (socket.AF_INET, socket.AF_INET6):
            return errno.EAFNOSUPPORT
        host = ip_address(address[4:8] if family == socket.AF_INET else address[8:24])
        host = getattr(host, "ipv4_mapped", None) or host
        if not (host.is_loopback or host.is_unspecified):
            return errno.ENETUNREACH
        sockets = {f"socket:[{inode}]" for listening, inode in _listeners() if listening == port}
        if not sockets <= self._own:
            self._own.update(_open_files())
        return 0 if sockets and sockets <= self._own else errno.ECONNREFUSED


def _connect(thread: int, descriptor: int, address: bytes) -> int:
    """Connects a thread's socket, and returns the error or 0."""
    assert sys.platform == "linux"
    process = os.pidfd_open(int(Path(f"/proc/{thread}/status").read_bytes().partition(b"\nTgid:")[2].split()[0]))
    with ExitStack() as stack:
        stack.callback(os.close, process)
        if (shared := _LIBC.syscall(PIDFD_GETFD, process, descriptor, 0)) < 0:
            return ctypes.get_errno()
        stack.callback(os.close, shared)
        return ctypes.get_errno() if _LIBC.connect(shared, address, len(address)) < 0 else 0


def _listeners() -> Iterator[tuple[int, str]]:
    """The port and the inode of each TCP socket that listens on this machine."""
    for table in filter(Path.exists, (Path("/proc/net/tcp"), Path("/proc/net/tcp6"))):
        with table.open() as rows:
            next(rows)
            # They come first, and there may be very many others.
            for fields in takewhile(lambda fields: fields[3] == LISTENING, map(str.split, rows)):
                yield int(fields[1].rpartition(":")[2], 16), fields[9]


def _open_files() -> Iterator[str]:
    """What the command's processes have open. Landlock keeps this process from the descriptors of all others."""
    for process in filter(str.isdigit, os.listdir("/proc")):  # noqa: PTH208
        with suppress(OSError):
            for descriptor in Path("/proc", process, "fd").iterdir():
                try:
                    yield str(descriptor.readlink())
                except FileNotFoundError:
                    continue
