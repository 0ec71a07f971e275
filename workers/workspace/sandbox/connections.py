"""Makes a confined command's connections for it, where there is no network namespace.

Landlock's own rules name a port but no address, so they would open that port on every host. Instead, seccomp hands each
connect() to this module, which never lets the call go on. For the proxy, or an index on loopback, it puts a socket that
it has connected itself in the place of the command's.
"""

import errno
import fcntl
import os
import re
import select
import socket
import struct
from contextlib import suppress
from pathlib import Path

from workers.workspace.sandbox.hosts import Host
from workers.workspace.sandbox.proxy import ADDRESS, Proxy

# From linux/seccomp.h: struct seccomp_notif, seccomp_notif_resp and seccomp_notif_addfd, and their ioctls.
CALL, RESPONSE, DESCRIPTOR = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI"), struct.Struct("QIIII")
RECEIVE, RESPOND, ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
AT_THIS_NUMBER = 1
CONNECT_SECONDS = 10


def answer_connections(notifications: int, proxy: Proxy) -> None:
    """Answer until the command's last process is gone, and close the descriptor."""
    waiting = select.poll()
    waiting.register(notifications, select.POLLIN)
    try:
        while waiting.poll()[0][1] & select.POLLIN:
            # The caller may have been killed meanwhile.
            with suppress(OSError):
                call = bytearray(CALL.size)
                fcntl.ioctl(notifications, RECEIVE, call)
                id, thread, _, _, _, _, descriptor, address, *_ = CALL.unpack(call)
                error = 0
                try:
                    _connect(notifications, id, thread, descriptor & 0xFFFFFFFF, _target(thread, address, proxy))
                except OSError as failure:
                    error = failure.errno or errno.ETIMEDOUT
                fcntl.ioctl(notifications, RESPOND, RESPONSE.pack(id, 0, -error, 0))
    finally:
        os.close(notifications)


def _target(thread: int, pointer: int, proxy: Proxy) -> Host:
    own = Host(ADDRESS, proxy.port)
    try:
        with Path(f"/proc/{thread}/mem").open("rb", buffering=0) as memory:
            address = os.pread(memory.fileno(), 8, pointer & (1 << 63) - 1)
    except PermissionError:
        # Yama can forbid the look. The proxy is allowed whatever was asked for.
        return own
    if len(address) == 8 and struct.unpack_from("H", address)[0] == socket.AF_INET:
        asked = Host(socket.inet_ntoa(address[4:]), int.from_bytes(address[2:4]))
        if any(asked == host.numeric for host in (own, *proxy.rules.on_loopback)):
            return asked
        if asked.is_loopback:
            proxy.refused[asked] = None
    raise OSError(errno.EACCES, "not allowed")


def _connect(notifications: int, id: int, thread: int, descriptor: int, host: Host) -> None:
    found = re.search(r"flags:\s*(\d+)", Path(f"/proc/{thread}/fdinfo/{descriptor}").read_text())
    flags = int(found[1], 8) if found else 0
    with socket.create_connection(host, CONNECT_SECONDS) as connected:
        connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connected.setblocking(not flags & os.O_NONBLOCK)
        swap = DESCRIPTOR.pack(id, AT_THIS_NUMBER, connected.fileno(), descriptor, flags & os.O_CLOEXEC)
        fcntl.ioctl(notifications, ADD_DESCRIPTOR, swap)
