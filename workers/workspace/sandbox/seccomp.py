"""A seccomp filter for the doors that neither mounts nor Landlock shut.

It is assembled here because the bindings to libseccomp need that library, which a fresh machine may not have.
"""

import errno
import platform
import socket
import struct
from collections.abc import Collection
from typing import NamedTuple


class Architecture(NamedTuple):
    audit: int
    socket: int
    socketpair: int
    kill: int
    prlimit: int
    keyring: tuple[int, ...]
    seccomp: int
    connect: int
    listen: int
    sendto: int
    sendmsg: int
    sendmmsg: int


ARCHITECTURES = {
    "x86_64": Architecture(
        audit=0xC000003E, socket=41, socketpair=53, kill=62, prlimit=302, keyring=(248, 249, 250), seccomp=317,
        connect=42, listen=50, sendto=44, sendmsg=46, sendmmsg=307,
    ),
    "aarch64": Architecture(
        audit=0xC00000B7, socket=198, socketpair=199, kill=129, prlimit=261, keyring=(217, 218, 219), seccomp=277,
        connect=203, listen=201, sendto=206, sendmsg=211, sendmmsg=269,
    ),
}  # fmt: skip
# A ring opens sockets with no system call that a filter could see.
IO_URING = (425, 426, 427)
X32_CALLS = 0x40000000
SOCKET_TYPE_MASK = 0xF
MSG_FASTOPEN = 0x20000000
AF_NETLINK, NETLINK_ROUTE = 16, 0
EVERY_PROCESS = 0xFFFFFFFF

LOAD, AND, IF_EQUAL, IF_AT_LEAST, RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
# Offsets in struct seccomp_data.
CALL, ARCHITECTURE, FIRST_ARGUMENT, SECOND_ARGUMENT, THIRD_ARGUMENT, FOURTH_ARGUMENT = 0, 4, 16, 24, 32, 40


def _step(code: int, value: int, skip_if_so: int = 0, skip_if_not: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_so, skip_if_not, value)


ALLOW = _step(RETURN, 0x7FFF0000)
REFUSE = _step(RETURN, 0x00050000 | errno.EACCES)
# Programs fall back quietly from a call that the kernel seems not to have.
ABSENT = _step(RETURN, 0x00050000 | errno.ENOSYS)
NOTIFY = _step(RETURN, 0x7FC00000)


def build_filter(families: Collection[int], *, namespaced: bool, proxied: bool = False) -> bytes | None:
    """A filter that allows sockets of these families only, or None on a processor whose calls are not listed.

    `proxied` allows TCP sockets instead, which only the listener to the filter's notifications can connect.
    """
    calls = ARCHITECTURES.get(platform.machine())
    if calls is None:
        return None
    steps = [_step(LOAD, ARCHITECTURE), _step(IF_EQUAL, calls.audit, skip_if_so=1), ABSENT]
    steps += [_step(LOAD, CALL), _step(IF_AT_LEAST, X32_CALLS, skip_if_not=1), ABSENT]
    for call in (*IO_URING, *calls.keyring):
        steps += _when(call, ABSENT)
    if proxied:
        steps += _proxied(calls)
    steps += _when(calls.socket, _step(LOAD, FIRST_ARGUMENT), *_only(families))
    if not namespaced:
        # One end of a datagram pair can send to any named socket.
        connected = _only([socket.SOCK_STREAM, socket.SOCK_SEQPACKET])
        steps += _when(calls.socketpair, _step(LOAD, SECOND_ARGUMENT), _step(AND, SOCKET_TYPE_MASK), *connected)
        # Lowering another process's limits is as good as killing it.
        steps += _when(calls.prlimit, _step(LOAD, FIRST_ARGUMENT), *_only([0]))
        # Before Linux 6.12 Landlock does not confine signals, and this is the worst of them.
        steps += _when(calls.kill, _step(LOAD, FIRST_ARGUMENT), *_when(EVERY_PROCESS, REFUSE), ALLOW)
    return b"".join([*steps, ALLOW])


def _proxied(calls: Architecture) -> list[bytes]:
    stream = [_step(LOAD, SECOND_ARGUMENT), _step(AND, SOCKET_TYPE_MASK)]
    stream += [*_when(socket.SOCK_STREAM, _step(LOAD, THIRD_ARGUMENT), *_only([0, socket.IPPROTO_TCP])), REFUSE]
    # Programs list the machine's addresses with this one.
    routes = [_step(LOAD, THIRD_ARGUMENT), *_only([NETLINK_ROUTE])]
    kinds = [*_when(socket.AF_INET, *stream), *_when(AF_NETLINK, *routes), REFUSE]
    steps = _when(calls.socket, _step(LOAD, FIRST_ARGUMENT), *kinds)
    steps += [*_when(calls.connect, NOTIFY), *_when(calls.listen, REFUSE)]
    # With TCP Fast Open, sending connects.
    sending = {calls.sendto: FOURTH_ARGUMENT, calls.sendmsg: THIRD_ARGUMENT, calls.sendmmsg: FOURTH_ARGUMENT}
    for call, flags in sending.items():
        steps += _when(call, _step(LOAD, flags), _step(AND, MSG_FASTOPEN), *_only([0]))
    return steps


def _when(value: int, *steps: bytes) -> list[bytes]:
    return [_step(IF_EQUAL, value, skip_if_not=len(steps)), *steps]


def _only(values: Collection[int]) -> list[bytes]:
    return [*(step for value in values for step in _when(value, ALLOW)), REFUSE]
