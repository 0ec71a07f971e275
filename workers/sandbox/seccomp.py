"""Builds the seccomp filter that blocks the system calls which neither mounts nor Landlock can restrict.

The BPF program is assembled here because the bindings to libseccomp need that library, which a fresh machine may not
have.
"""

import errno
import platform
import socket
import struct
from collections.abc import Collection, Mapping

AUDIT = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
# Each call's number on those two processors.
NUMBERS: dict[str, tuple[int, int | None]] = {
    "socket": (41, 198), "socketpair": (53, 199), "connect": (42, 203), "listen": (50, 201),
    "sendto": (44, 206), "sendmsg": (46, 211), "sendmmsg": (307, 269),
    "kill": (62, 129), "tkill": (200, 130), "tgkill": (234, 131), "pidfd_send_signal": (424, 424),
    "rt_sigqueueinfo": (129, 138), "rt_tgsigqueueinfo": (297, 240), "prlimit": (302, 261), "seccomp": (317, 277),
    "add_key": (248, 217), "request_key": (249, 218), "keyctl": (250, 219),
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452),
    "chown": (92, None), "lchown": (94, None), "fchown": (93, 55), "fchownat": (260, 54),
    "utime": (132, None), "utimes": (235, None), "futimesat": (261, None), "utimensat": (280, 88),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
    "setxattrat": (463, 463), "removexattrat": (466, 466), "file_setattr": (469, 469),
    "shmget": (29, 194), "shmat": (30, 196), "shmctl": (31, 195),
    "semget": (64, 190), "semop": (65, 193), "semctl": (66, 191), "semtimedop": (220, 192),
    "msgget": (68, 186), "msgsnd": (69, 189), "msgrcv": (70, 188), "msgctl": (71, 187), "mq_unlink": (241, 181),
}  # fmt: skip
KEYRING = ("add_key", "request_key", "keyctl")
# The machine's System V objects and message queues have no path that Landlock could judge.
SHARED = tuple(name for name in NUMBERS if name.startswith(("shm", "sem", "msg", "mq_")))
# Newer forms of calls that the handler answers. Programs fall back to the older.
NOT_INTERCEPTED = {"setxattr": ("setxattrat", "removexattrat", "file_setattr"), "kill": ("pidfd_send_signal",)}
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


def call_numbers() -> dict[str, int]:
    """The number of each system call on this processor. Empty for a processor that is not listed."""
    if platform.machine() not in AUDIT:
        return {}
    column = list(AUDIT).index(platform.machine())
    return {name: number for name, numbers in NUMBERS.items() if (number := numbers[column]) is not None}


def build_filter(
    families: Collection[int],
    *,
    namespaced: bool,
    only_tcp: bool = False,
    intercepted: Collection[str] = (),
    loopback: bool = False,
) -> bytes | None:
    """A filter that allows sockets of these families only, or None on a processor whose calls are not listed.

    `only_tcp` takes the place of the families. The `intercepted` calls go to the filter's listener. With
    `loopback`, TCP sockets may listen too, and connections and the intercepted calls are left to sandlock's filter.
    """
    calls = call_numbers()
    if not calls:
        return None
    steps = [_step(LOAD, ARCHITECTURE), _step(IF_EQUAL, AUDIT[platform.machine()], skip_if_so=1), ABSENT]
    steps += [_step(LOAD, CALL), _step(IF_AT_LEAST, X32_CALLS, skip_if_not=1), ABSENT]
    absent = [
        *KEYRING,
        *(() if namespaced else SHARED),
        *(new for old in intercepted for new in NOT_INTERCEPTED.get(old, ())),
    ]
    for call in (*IO_URING, *(calls[name] for name in absent)):
        steps += _when(call, ABSENT)
    intercepted = () if loopback else intercepted
    if loopback:
        steps += _unconnected_tcp(calls, (socket.AF_INET, socket.AF_INET6))
    elif only_tcp:
        steps += [*_unconnected_tcp(calls, (socket.AF_INET,)), *_when(calls["listen"], REFUSE)]
    else:
        steps += _when(calls["socket"], _step(LOAD, FIRST_ARGUMENT), *_only(families))
    if not namespaced:
        # One end of a datagram pair can send to any named socket.
        connected = _only([socket.SOCK_STREAM, socket.SOCK_SEQPACKET])
        steps += _when(calls["socketpair"], _step(LOAD, SECOND_ARGUMENT), _step(AND, SOCKET_TYPE_MASK), *connected)
        # Lowering another process's limits is as good as killing it.
        steps += _when(calls["prlimit"], _step(LOAD, FIRST_ARGUMENT), *_only([0]))
        # Before Linux 6.12 Landlock does not confine signals, and this is the worst of them.
        others = NOTIFY if "kill" in intercepted else ALLOW
        steps += _when(calls["kill"], _step(LOAD, FIRST_ARGUMENT), *_when(EVERY_PROCESS, REFUSE), others)
    steps += [step for name in intercepted if name in calls for step in _when(calls[name], NOTIFY)]
    return b"".join([*steps, ALLOW])


def _unconnected_tcp(calls: Mapping[str, int], families: Collection[int]) -> list[bytes]:
    """Rules that allow TCP sockets, and leave connect() as the one way to give them a peer."""
    stream = [_step(LOAD, SECOND_ARGUMENT), _step(AND, SOCKET_TYPE_MASK)]
    stream += [*_when(socket.SOCK_STREAM, _step(LOAD, THIRD_ARGUMENT), *_only([0, socket.IPPROTO_TCP])), REFUSE]
    # Programs list the machine's addresses with this one.
    routes = [_step(LOAD, THIRD_ARGUMENT), *_only([NETLINK_ROUTE])]
    kinds = [*(step for family in families for step in _when(family, *stream)), *_when(AF_NETLINK, *routes), REFUSE]
    steps = _when(calls["socket"], _step(LOAD, FIRST_ARGUMENT), *kinds)
    # With TCP Fast Open, sending connects.
    for name, flags in {"sendto": FOURTH_ARGUMENT, "sendmsg": THIRD_ARGUMENT, "sendmmsg": FOURTH_ARGUMENT}.items():
        steps += _when(calls[name], _step(LOAD, flags), _step(AND, MSG_FASTOPEN), *_only([0]))
    return steps


def _when(value: int, *steps: bytes) -> list[bytes]:
    return [_step(IF_EQUAL, value, skip_if_not=len(steps)), *steps]


def _only(values: Collection[int]) -> list[bytes]:
    return [*(step for value in values for step in _when(value, ALLOW)), REFUSE]
