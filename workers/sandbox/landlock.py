"""The Landlock back end, which needs nothing installed: Landlock for files and signals, and seccomp for sockets.

Where sandlock can run, it gives commands TCP connections to themselves.
"""

import os
import platform
import re
import socket
import stat
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import py_landlock
from py_landlock import AccessFs, AccessNet
from py_landlock.abi import get_supported_fs, get_supported_net, get_supported_scope

from orchestrator.core.errors import InputError
from workers.sandbox.backend import Launch, Sandbox
from workers.sandbox.filesystem import FileAccess, VisibleFiles
from workers.sandbox.launcher import Loopback
from workers.sandbox.output import Running
from workers.sandbox.paths import within
from workers.sandbox.policy import Finished, Policy
from workers.sandbox.proxy import ADDRESS
from workers.sandbox.seccomp import build_filter, call_numbers
from workers.sandbox.supervised import supervised
from workers.sandbox.syscall_handler import CHANGING, SIGNALLING

# Under older ones, any file of the user's can be truncated.
OLDEST_ABI = 3
READ = AccessFs.READ_FILE | AccessFs.READ_DIR | AccessFs.EXECUTE
WRITE = ~(AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK | AccessFs.IOCTL_DEV)
CONTENTS = AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE
ON_A_FILE = int(CONTENTS | AccessFs.EXECUTE | AccessFs.IOCTL_DEV)
DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty")
SHARED_MEMORY = Path("/dev/shm")

DENIAL = re.compile(r"permission denied|operation not permitted|EACCES|EPERM", re.IGNORECASE)
SOCKET = re.compile(r"socket|\b(listen|connect|bind|dial|tcp|udp)\b|connection", re.IGNORECASE)
NEARBY = 400
_TRIAL = 'chmod 700 "$HOME"'
CANNOT_CONFINE = "Landlock cannot hold set-up to package indexes here. Install bubblewrap, or use Linux 6.7 or later."
ADVICE = "greenloop: Landlock refused a socket. Install bubblewrap, which gives tests a loopback of their own.\n"


class Landlock(Sandbox):
    name = "landlock"
    # Rights only add up on the way down a tree.
    seals = False

    def run(self, command: str, policy: Policy, stop: threading.Event | None = None) -> Finished:
        finished = super().run(command, policy, stop)
        if finished.status and not policy.network and _shows_refused_socket(finished.output):
            return replace(finished, output=finished.output.removesuffix("\n") + "\n" + ADVICE)
        return finished

    @contextmanager
    def _start(self, launch: Launch) -> Iterator[Running]:
        assert sys.platform == "linux"
        abi, proxy = _abi(), launch.proxy
        intercepted = [*CHANGING, *(() if get_supported_scope(abi) else SIGNALLING)] if self._has_handler() else []
        addresses: dict[tuple[str, int], tuple[str, int]] = {}
        if proxy:
            proxy.listen()
        if proxy and not launch.network:
            addresses = {(ADDRESS, proxy.port): (ADDRESS, proxy.port)}
            if intercepted:
                intercepted.append("connect")
                for host in proxy.rules.on_loopback:
                    addresses[host.numeric.name, host.port] = (ADDRESS, proxy.stand_in_for(host))
            elif not get_supported_net(abi):
                raise InputError(CANNOT_CONFINE)
        # A rule of Landlock's opens a port on every host, so it is for where the handler cannot make the connections.
        ports = [] if intercepted else [port for _, port in addresses]
        loopback = _for_sandlock(launch.files) if not proxy and self.has_loopback() else None
        families = (socket.AF_INET, socket.AF_INET6, socket.AF_NETLINK) if launch.network else ()
        program = build_filter(
            families, namespaced=False, only_tcp=bool(addresses), intercepted=intercepted, loopback=bool(loopback)
        )
        numbers = call_numbers()
        if program is None:
            raise InputError(f"greenloop has no seccomp filter for {platform.machine()}")
        names = {numbers[name]: name for name in intercepted if name in numbers}
        writable = {str(path): access is FileAccess.WRITE for path, access in launch.files.changes()}
        with (
            _ruleset(launch.files, abi, None if launch.network or loopback else ports) as ruleset,
            supervised(
                launch, (ruleset, program, numbers["seccomp"], (names, writable, addresses), loopback)
            ) as running,
        ):
            yield running

    def _has_handler(self) -> bool:
        return _handler_works()

    def has_loopback(self) -> bool:
        return self._has_handler() and _sandlock_works()


class _Trial(Landlock):
    def __init__(self, loopback: bool) -> None:
        self._loopback = loopback

    def _has_handler(self) -> bool:
        return True

    def has_loopback(self) -> bool:
        return self._loopback


@cache
def _handler_works() -> bool:
    """Whether the system-call handler can run here.

    It cannot where Yama forbids reading a child's memory, or where a container's own filter has a listener.
    """
    return _Trial(loopback=False).run(_TRIAL, Policy(cwd=Path("/"), write=(), timeout=30)).status == 0


@cache
def _sandlock_works() -> bool:
    """Whether sandlock can run here. It needs Linux 6.7, and `pidfd_getfd`, which default Docker refuses."""
    if not (find_spec("sandlock") and get_supported_net(_abi())):
        return False
    return _Trial(loopback=True).run(_TRIAL, Policy(cwd=Path("/"), write=(), timeout=30)).status == 0


def _for_sandlock(files: VisibleFiles) -> Loopback:
    """sandlock knows only reading and writing. The finer rights of `_grants` hold too, in a layer beneath its own."""
    found = find_spec("sandlock")
    assert found and found.origin
    grants = {path: bool(rights & AccessFs.WRITE_FILE) for path, rights in _grants(files) if Path(path).exists()}
    return str(Path(found.origin).parents[1]), grants


def _abi() -> py_landlock.ABIVersion:
    try:
        abi = py_landlock.get_abi_version()
    except py_landlock.LandlockError as error:
        raise InputError(str(error)) from error
    if abi < OLDEST_ABI:
        raise InputError("this kernel's Landlock is too old")
    return abi


def _shows_refused_socket(output: str) -> bool:
    return any(SOCKET.search(output, max(0, at.start() - NEARBY), at.end() + NEARBY) for at in DENIAL.finditer(output))


@contextmanager
def _ruleset(files: VisibleFiles, abi: py_landlock.ABIVersion, ports: list[int] | None) -> Iterator[int]:
    """A ruleset that grants the files, and TCP connections to `ports`. With None it leaves the network alone."""
    handled = int(get_supported_fs(abi))
    network = 0 if ports is None else get_supported_net(abi)
    ruleset = py_landlock.create_ruleset(py_landlock.RulesetAttr(handled, network, get_supported_scope(abi)))
    try:
        for path, rights in _grants(files):
            _allow(ruleset, path, int(rights) & handled)
        for port in ports or ():
            py_landlock.add_rule(ruleset, py_landlock.NetPortAttr(AccessNet.CONNECT_TCP, port))
        yield ruleset
    finally:
        os.close(ruleset)


def _allow(ruleset: py_landlock.RulesetFd, path: str, rights: int) -> None:
    assert sys.platform == "linux"
    try:
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    except OSError:
        return
    try:
        mode = os.fstat(descriptor).st_mode
        if not stat.S_ISLNK(mode):
            rights = rights if stat.S_ISDIR(mode) else rights & ON_A_FILE
            py_landlock.add_rule(ruleset, py_landlock.PathBeneathAttr(rights, descriptor))
    finally:
        os.close(descriptor)


def _grants(files: VisibleFiles) -> Iterator[tuple[str, AccessFs]]:
    # Landlock itself keeps a process from the memory, environment and descriptors of those outside.
    yield "/proc", AccessFs.READ_FILE | AccessFs.READ_DIR
    yield from ((device, CONTENTS) for device in DEVICES)
    if not any(within(path, [SHARED_MEMORY]) for path in files.rules):
        # Enough for semaphores. The folder is the whole machine's, so the names in it cannot be listed.
        yield str(SHARED_MEMORY), CONTENTS | AccessFs.MAKE_REG | AccessFs.REMOVE_FILE
    changes = files.changes()
    closed = {str(path): access for path, access in changes if not access.readable}
    for path, access in changes:
        if access.readable:
            yield from _around(str(path), WRITE if access is FileAccess.WRITE else READ, closed)


def _around(path: str, rights: AccessFs, closed: dict[str, FileAccess]) -> Iterator[tuple[str, AccessFs]]:
    """Grants a folder except for what is closed in it.

    Landlock has no rule that denies, so this goes entry by entry.
    """
    if path in closed:
        return
    prefix = path.rstrip("/") + "/"
    inside = {other: access for other, access in closed.items() if other.startswith(prefix)}
    if not inside:
        yield path, rights
        return
    if not any(access is FileAccess.HIDDEN and Path(other).is_dir() for other, access in inside.items()):
        yield path, AccessFs.READ_DIR
    with suppress(OSError), os.scandir(path) as entries:
        for entry in entries:
            if not entry.is_symlink():
                yield from _around(entry.path, rights, inside)
