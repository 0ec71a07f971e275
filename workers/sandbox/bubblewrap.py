"""The bubblewrap back end, which gives a command namespaces of its own: mounts, processes, users and network."""

import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from orchestrator.core.errors import InputError
from workers.sandbox.backend import Launch, Sandbox
from workers.sandbox.filesystem import FileAccess, VisibleFiles
from workers.sandbox.hosts import Host
from workers.sandbox.needs import text_of
from workers.sandbox.output import Running
from workers.sandbox.proxy import ADDRESS, Proxy
from workers.sandbox.seccomp import build_filter
from workers.sandbox.supervised import readable_descriptor
from workers.sandbox.toolchains import own_python

# PostgreSQL, for one, refuses to run as root.
ID_FOR_ROOT = 1000
USER = "greenloop"
# With this as process 1, bubblewrap exits only when the namespace is empty. The echo fails if the worker died before
# --die-with-parent took hold.
INIT = ["/bin/sh", "-c", 'echo >&0 && exec </dev/null && "$@"; exit', "sandbox"]
# A socket stays in the network namespace that it was made in, so the proxy can listen inside while it runs outside.
LISTEN = """
import _socket, sys
channel = _socket.socket(fileno=int(sys.argv[1]))
for name, port in zip(sys.argv[2::2], sys.argv[3::2]):
    listener = _socket.socket()
    listener.bind((name, int(port)))
    listener.listen(_socket.SOMAXCONN)
    channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, listener.fileno().to_bytes(4, sys.byteorder))])
"""
FIRST_UNPRIVILEGED_PORT = 1024


class Bubblewrap(Sandbox):
    name = "bubblewrap"
    seals = True

    @contextmanager
    def _start(self, launch: Launch) -> Iterator[Running]:
        program = shutil.which("bwrap")
        if program is None:
            raise InputError("bwrap is not on PATH")
        with ExitStack() as stack:
            reading, writing = os.pipe()
            stack.callback(os.close, reading)
            with ExitStack() as handed:
                handed.callback(os.close, writing)
                descriptors = [writing]

                def hand(data: bytes) -> str:
                    descriptors.append(handed.enter_context(readable_descriptor(data)))
                    return str(descriptors[-1])

                argv, listeners = launch.argv, {}
                if launch.proxy and launch.network:
                    launch.proxy.listen()
                elif launch.proxy:
                    channel, theirs = socket.socketpair()
                    stack.enter_context(channel)
                    descriptors.append(handed.enter_context(theirs).fileno())
                    listeners = _listeners(launch.proxy)
                    argv = [*_listening(listeners, theirs.fileno(), launch.files), *argv]
                # Not on the command line, where anybody could read the variables.
                options = hand(b"".join(os.fsencode(option) + b"\0" for option in _options(launch, hand)))
                # --die-with-parent follows this thread, which stays in `run` for as long as the command lives.
                process = subprocess.Popen(
                    [program, "--args", options, "--info-fd", str(writing), "--", *INIT, *argv],
                    stdin=writing,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    pass_fds=descriptors,
                    env={},
                    start_new_session=True,
                )
            stack.enter_context(process)
            for only in listeners.values():
                if launch.proxy and (listener := _received(channel)) is not None:
                    launch.proxy.serve(socket.socket(fileno=listener), only)
            yield Running(process, lambda: _kill_init(process, reading))


def _received(channel: socket.socket) -> int | None:
    """The next descriptor that a child sends, or None if the child has ended."""
    descriptors = socket.recv_fds(channel, 1, 1)[1]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return descriptors[0] if descriptors else None


def _listeners(proxy: Proxy) -> dict[Host, Host | None]:
    """The addresses on the command's own loopback that lead out: each to an index on the machine's, or to the proxy."""
    indexes = [host for host in proxy.rules.on_loopback if host.port >= FIRST_UNPRIVILEGED_PORT]
    return {**{host.numeric: host for host in indexes}, Host(ADDRESS, proxy.port): None}


def _listening(addresses: Iterable[Host], channel: int, files: VisibleFiles) -> list[str]:
    """The start of a command line that first sends a listening socket for each address. Adds its needs to `files`."""
    python, libraries = own_python()
    files.add([python, *libraries], FileAccess.READ)
    loader = [f"{name}={value}" for name, value in os.environ.items() if name == "LD_LIBRARY_PATH"]
    words = [str(word) for address in addresses for word in address]
    listen = shlex.join(["/usr/bin/env", "-i", *loader, str(python), "-I", "-S", "-c", LISTEN, str(channel), *words])
    return ["/bin/sh", "-c", f'{listen} && exec "$@"', "sandbox"]


def _kill_init(process: subprocess.Popen[bytes], info: int) -> None:
    """Kills the namespace's first process, on which the kernel ends all the others."""
    told = b""
    while not (match := re.search(rb'"child-pid": *(\d+)\D', told)) and (chunk := os.read(info, 4096)):
        told += chunk
    if match and process.poll() is None:
        with suppress(ProcessLookupError):
            os.kill(int(match[1]), signal.SIGKILL)


def _options(launch: Launch, hand: Callable[[bytes], str]) -> Iterator[str]:
    assert sys.platform == "linux"
    yield from ("--unshare-all", "--unshare-user", "--as-pid-1", "--die-with-parent", "--new-session")
    yield from ("--cap-drop", "ALL")
    if launch.network:
        yield "--share-net"
    families = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK)
    if program := build_filter(families, namespaced=True):
        yield from ("--seccomp", hand(program))
    for name, value in launch.env.items():
        yield from ("--setenv", name, value.partition("\0")[0])
    yield from ("--tmpfs", "/tmp", "--dev", "/dev")
    yield from _mounts(launch.files, launch.cwd)
    yield from _identity(launch.scratch.home, hand)
    # Root's files in /proc, such as the kernel's settings, are still this user's to write when greenloop runs as root.
    yield from ("--proc", "/proc")
    if os.getuid() == 0:
        yield from ("--remount-ro", "/proc")
    yield from ("--remount-ro", "/", "--chdir", str(launch.cwd))


def _mounts(files: VisibleFiles, cwd: Path) -> Iterator[str]:
    covered = []
    for path, access in files.changes():
        if access.readable:
            yield from ("--bind" if access is FileAccess.WRITE else "--ro-bind-try", str(path), str(path))
        elif path.is_dir():
            covered.append(path)
            yield from ("--tmpfs", str(path))
        else:
            # Devices cannot be opened on such a mount, so reading is refused.
            yield from ("--ro-bind", os.devnull, str(path))
    for link, target in files.links.items():
        if not files.access(link).readable:
            yield from ("--symlink", str(target), str(link))
    if not files.access(cwd).readable:
        yield from ("--dir", str(cwd))
    for path in covered:
        yield from ("--remount-ro", str(path))


def _identity(home: Path, hand: Callable[[bytes], str]) -> Iterator[str]:
    """Options that give the sandbox a user and a group, as some programs look up their home folder by them."""
    user, group = os.getuid() or ID_FOR_ROOT, os.getgid() or ID_FOR_ROOT
    yield from ("--uid", str(user), "--gid", str(group))
    entries = {"/etc/passwd": f"{USER}:x:{user}:{group}::{home}:/bin/sh\n", "/etc/group": f"{USER}:x:{group}:\n"}
    for file, entry in entries.items():
        if (others := text_of(Path(file))) and not Path(file).is_symlink():
            yield from ("--ro-bind-data", hand((entry + others).encode()), file)
