"""The seccomp user-notification handler, which answers the system calls that Landlock has no rule for.

A call whose arguments lie in the command's memory is never let through, as another thread could change them once they
have been checked. The handler makes it in the command's place, with no more rights than the command has.

The launcher loads this file by itself, so it imports nothing of greenloop's, and little else.
"""

# ruff: noqa: PTH115, PTH123, PTH208
import _socket
import ctypes
import errno
import fcntl
import os
import struct

# From linux/seccomp.h: struct seccomp_notif, seccomp_notif_resp and seccomp_notif_addfd, and their ioctls.
CALL, RESPONSE, DESCRIPTOR = struct.Struct("QIIiIQ6Q"), struct.Struct("QqiI"), struct.Struct("QIIII")
RECEIVE, RESPOND, ADD_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
GO_ON = AT_THIS_NUMBER = 1
AT_FDCWD, AT_SYMLINK_NOFOLLOW, AT_EMPTY_PATH = -100, 0x100, 0x1000
O_PATH = 0o10000000
LONGEST_PATH, LONGEST_ATTRIBUTE = 4096, 65536
CONNECT_SECONDS = 10
SIGNALLING = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
# For each call that changes a file's metadata: how it names the file, and the C function that does the same by path.
CHANGING = {
    **{name: ("path", name) for name in ("chmod", "chown", "utime", "utimes", "setxattr", "removexattr")},
    **{f"l{name}": ("link", name) for name in ("chown", "setxattr", "removexattr")},
    **{f"f{name}": ("descriptor", name) for name in ("chmod", "chown", "setxattr", "removexattr")},
    "fchmodat": ("at", "chmod"),
    "fchmodat2": ("at", "chmod"),
    "fchownat": ("at", "chown"),
    "futimesat": ("at", "utimes"),
    "utimensat": ("at", "utimensat"),
}
FLAGS_AT = {"fchmodat2": 3, "fchownat": 4, "utimensat": 3}
LIBC = ctypes.CDLL(None, use_errno=True)


class SyscallHandler:
    def __init__(
        self,
        notifications: int,
        names: dict[int, str],
        writable: dict[str, bool],
        addresses: dict[tuple[str, int], tuple[str, int]],
    ) -> None:
        """`writable` maps paths to write access, and the deepest holds.

        `addresses` maps those that the command may connect to onto where each connection really goes.
        """
        self._notifications, self._names, self._writable, self._addresses = notifications, names, writable, addresses

    def answer(self) -> None:
        """Answer one waiting call."""
        call = bytearray(CALL.size)
        try:
            fcntl.ioctl(self._notifications, RECEIVE, call)
            id, thread, _, number, _, _, *arguments = CALL.unpack(call)
            name, error, flags = self._names[number], 0, 0
            try:
                if name == "connect":
                    self._connect(id, thread, _int(arguments[0]), arguments[1])
                elif self.judge(name, thread, arguments):
                    flags = GO_ON
            except OSError as failure:
                error = failure.errno or errno.ETIMEDOUT
            fcntl.ioctl(self._notifications, RESPOND, RESPONSE.pack(id, 0, -error, flags))
        except OSError:
            # The caller was killed meanwhile.
            return

    def judge(self, name: str, thread: int, arguments: list[int]) -> bool:
        """Checks a signal, which the kernel is then to send (True), or changes a file. Raises OSError to refuse."""
        if name in SIGNALLING:
            _check_signal(_int(arguments[0]))
            return True
        self._change(name, thread, arguments)
        return False

    def _connect(self, id: int, thread: int, descriptor: int, pointer: int) -> None:
        """Put a socket that is connected already in the place of the command's."""
        family, port, number = struct.unpack("H2s4s", _read(thread, pointer, 8))
        address = (_socket.inet_ntoa(number), int.from_bytes(port))
        if family != _socket.AF_INET or address not in self._addresses:
            raise OSError(errno.EACCES, "not allowed")
        flags = int(_text(f"/proc/{thread}/fdinfo/{descriptor}").partition(b"flags:")[2].split()[0], 8)
        connected = _socket.socket()
        try:
            connected.settimeout(CONNECT_SECONDS)
            connected.connect(self._addresses[address])
            connected.setsockopt(_socket.IPPROTO_TCP, _socket.TCP_NODELAY, 1)
            connected.setblocking(not flags & os.O_NONBLOCK)
            swap = DESCRIPTOR.pack(id, AT_THIS_NUMBER, connected.fileno(), descriptor, flags & os.O_CLOEXEC)
            fcntl.ioctl(self._notifications, ADD_DESCRIPTOR, swap)
        finally:
            connected.close()

    def _change(self, name: str, thread: int, arguments: list[int]) -> None:
        """Change the mode, owner, times or attributes of a file, if it is one that the command may write."""
        naming, function = CHANGING[name]
        file = _open_named(name, thread, arguments)
        try:
            # Through the descriptor, the file that is changed is the one that was checked.
            handle = f"/proc/self/fd/{file}"
            path = os.readlink(handle)
            if path == os.devnull and function.startswith("utime"):
                # Scripts touch it in the place of a log.
                return
            if not self._may_write(path) and os.fstat(file).st_nlink:
                raise OSError(errno.EPERM, "not allowed")
            values = _values(function, thread, arguments[2 if naming == "at" else 1 :])
            target = (AT_FDCWD, handle.encode()) if function == "utimensat" else (handle.encode(),)
            if getattr(LIBC, function)(*target, *values) < 0:
                raise OSError(ctypes.get_errno(), function)
        finally:
            os.close(file)

    def _may_write(self, path: str) -> bool:
        while path and path not in self._writable:
            path = path.rpartition("/")[0]
        return self._writable.get(path or "/", False)


def _open_named(name: str, thread: int, arguments: list[int]) -> int:
    """A descriptor of the file that a call names, as the calling thread would find it."""
    naming = CHANGING[name][0]
    folder = _int(arguments[0]) if naming in ("at", "descriptor") else AT_FDCWD
    start = f"/proc/{thread}/{'cwd' if folder == AT_FDCWD else f'fd/{folder}'}".encode()
    pointer = arguments[1 if naming == "at" else 0]
    if naming == "descriptor" or (naming == "at" and not pointer):
        return os.open(start, O_PATH)
    flags = arguments[FLAGS_AT[name]] if name in FLAGS_AT else AT_SYMLINK_NOFOLLOW * (naming == "link")
    path = _string(thread, pointer)
    if not path:
        return os.open(start if flags & AT_EMPTY_PATH else path, O_PATH)
    for own, theirs in ((b"/proc/self/", b"/"), (b"/proc/thread-self/", b"/"), (b"/dev/fd/", b"/fd/")):
        if path.startswith(own):
            path = b"/proc/%d%s%s" % (thread, theirs, path.removeprefix(own))
    path = path if path.startswith(b"/") else start + b"/" + path
    return os.open(path, O_PATH | (os.O_NOFOLLOW if flags & AT_SYMLINK_NOFOLLOW else 0))


def _values(function: str, thread: int, arguments: list[int]) -> list[object]:
    """The arguments that follow the file, copied from the command."""
    first, second, third, fourth = arguments[:4]
    match function:
        case "chmod":
            return [_int(first)]
        case "chown":
            return [_int(first), _int(second)]
        case "removexattr":
            return [_string(thread, first)]
        case "setxattr" if third > LONGEST_ATTRIBUTE:
            raise OSError(errno.E2BIG, "too long")
        case "setxattr":
            return [_string(thread, first), _read(thread, second, third), ctypes.c_size_t(third), _int(fourth)]
        case _:
            return [_read(thread, first, 16 if function == "utime" else 32) if first else None, 0]


def _check_signal(target: int) -> None:
    """Raises OSError unless the signal is for the command's own processes, which are this process's descendants."""
    if target > 0:
        processes = [target] if _family(target) else []
    else:
        everyone = map(int, filter(str.isdigit, os.listdir("/proc")))
        processes = [process for process in everyone if _family(process)[1:] == [-target]]
    if target and not processes:
        raise OSError(errno.ESRCH, "no such process")
    # A group lies within one session, and the command began one of its own.
    if target and not any(map(_is_descendant, processes)):
        raise OSError(errno.EPERM, "not allowed")


def _is_descendant(process: int) -> bool:
    while family := _family(process):
        if (process := family[0]) == os.getpid():
            return True
    return False


def _family(process: int) -> list[int]:
    """The parent and the group of a process, or nothing if it is gone."""
    try:
        return [int(field) for field in _text(f"/proc/{process}/stat").rpartition(b")")[2].split()[1:3]]
    except OSError:
        return []


def _int(argument: int) -> int:
    return ctypes.c_int(argument).value


def _string(thread: int, pointer: int) -> bytes:
    text, end, _ = _read(thread, pointer, LONGEST_PATH, whole=False).partition(b"\0")
    if not end:
        raise OSError(errno.ENAMETOOLONG, "too long")
    return text


def _read(thread: int, pointer: int, size: int, whole: bool = True) -> bytes:
    memory = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
    try:
        # The top byte of an address can be a tag.
        data = os.pread(memory, size, pointer & (1 << 56) - 1)
    finally:
        os.close(memory)
    if whole and len(data) < size:
        raise OSError(errno.EFAULT, "bad address")
    return data


def _text(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read()
