"""A script that runs one command, confines it if asked, and leaves none of its processes behind.

The launcher stays outside the confinement, answers intercepted system calls, and adopts every orphan. It ends them all
when the command exits or its own standard input becomes readable, which is the worker's request or the worker's death.
It runs once for each command, so it imports little.
"""

import _socket
import ctypes
import marshal
import os
import select
import signal
import sys

PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 36, 38
SECCOMP_SET_MODE_FILTER, NEW_LISTENER, WAIT_KILLABLE = 1, 8, 32
CAPABILITY_VERSION = 0x20080522
LANDLOCK_RESTRICT_SELF = 446
CANNOT_RUN = 126
KILLED = 128 + signal.SIGKILL

Rules = tuple[dict[int, str], dict[str, bool], dict[tuple[str, int], tuple[str, int]]]
"""The arguments of a `SyscallHandler`."""
Loopback = tuple[str, dict[str, bool]]
"""The folder from which sandlock is imported, and the paths that it is to grant."""
Confinement = tuple[int, bytes, int, Rules, Loopback | None]
"""A Landlock ruleset's descriptor, a seccomp filter, the number of the seccomp call, the handler's rules, and what
sandlock needs if the command is to have a loopback."""


class SeccompProgram(ctypes.Structure):
    _fields_ = (("length", ctypes.c_ushort), ("steps", ctypes.c_char_p))


def call(function: str, *arguments: object) -> int:
    words = [ctypes.c_ulong(argument) if isinstance(argument, int) else argument for argument in arguments]
    result: int = getattr(ctypes.CDLL(None, use_errno=True), function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{function}: {os.strerror(ctypes.get_errno())}")
    return result


def drop_capabilities() -> None:
    call("capset", (ctypes.c_uint32 * 2)(CAPABILITY_VERSION, 0), (ctypes.c_uint32 * 6)())


def confine(confinement: Confinement, channel: _socket.socket) -> None:
    """Applies Landlock and seccomp to this process, and sends the descriptor on which intercepted calls arrive."""
    ruleset, steps, seccomp, (names, _, _), loopback = confinement
    intercepted = names and not loopback
    # With no new privileges, not even root gets its capabilities back by running a program.
    call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    drop_capabilities()
    call("syscall", LANDLOCK_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    flags = NEW_LISTENER | WAIT_KILLABLE if intercepted else 0
    listener = call(
        "syscall", seccomp, SECCOMP_SET_MODE_FILTER, flags, ctypes.byref(SeccompProgram(len(steps) // 8, steps))
    )
    if intercepted:
        channel.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, listener.to_bytes(4, sys.byteorder))])


def run_with_loopback(argv: list[str], env: dict[str, str], confinement: Confinement, channel: _socket.socket) -> int:
    """Makes this process sandlock's supervisor. It is confined first, as it acts in the command's place."""
    *_, rules, loopback = confinement
    assert loopback
    sys.path += [__file__.rpartition("/")[0], loopback[0]]
    run, handler = __import__("loopback").run, __import__("syscall_handler").SyscallHandler(-1, *rules)
    confine(confinement, channel)
    channel.close()
    status: int = run(argv, env, loopback[1], rules[0], handler.judge)
    return status


def exec_command(
    argv: list[str], cwd: str, env: dict[str, str], confinement: Confinement | None, channel: _socket.socket
) -> None:
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.chdir(cwd)
        # Python ignores these two, and a program would inherit that.
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        if confinement and confinement[4]:
            os._exit(run_with_loopback(argv, env, confinement, channel))
        if confinement:
            confine(confinement, channel)
        os.execve(argv[0], argv, env)
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        print(f"The command could not be started: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(CANNOT_RUN)


def wait_for(command: int, worker: int, signals: int, notifications: list[int], rules: Rules) -> int:
    waiting, handler = select.poll(), None
    for descriptor in (0, signals, *notifications):
        waiting.register(descriptor, select.POLLIN)
    # A fork of the worker can keep the pipe open after the worker's death, hence the look at the parent.
    while os.getppid() == worker:
        ready = dict(waiting.poll(500))
        if 0 in ready or (signals in ready and signal.SIGTERM in os.read(signals, 4096)):
            break
        if notifications and ready.get(notifications[0], 0) & select.POLLIN:
            if handler is None:
                sys.path.append(__file__.rpartition("/")[0])
                handler = __import__("syscall_handler").SyscallHandler(notifications[0], *rules)
                drop_capabilities()
            handler.answer()
        while (child := os.waitpid(-1, os.WNOHANG))[0]:
            if child[0] == command:
                status = os.waitstatus_to_exitcode(child[1])
                return 128 - status if status < 0 else status
    return KILLED


def children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc") if sys.platform == "linux" else ()):  # noqa: PTH208
        try:
            with open(f"/proc/{name}/stat", "rb") as file:  # noqa: PTH123
                if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


def kill(process: int) -> None:
    """End a process and its group, which a loop of forks cannot outrun."""
    try:
        group = os.getpgid(process)
        os.kill(process if group == os.getpgrp() else -group, signal.SIGKILL)
    except OSError:
        return


def end_all(command: int, signals: int) -> None:
    try:  # noqa: SIM105
        os.killpg(command, signal.SIGKILL)
    except OSError:
        pass
    # Each death hands its orphans to this process, so with no child left there is no descendant left.
    try:
        while True:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
            for child in children():
                kill(child)
            if select.select([signals], [], [], 0.01)[0]:
                os.read(signals, 4096)
    except ChildProcessError:
        return


def main() -> None:
    with os.fdopen(int(sys.argv[1]), "rb") as plan:
        worker, argv, cwd, env, confinement = marshal.load(plan)
    if sys.platform == "linux":
        call("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, lambda *_: None)
    channel, theirs = _socket.socketpair()
    command = os.fork()
    if command == 0:
        exec_command(argv, cwd, env, confinement, theirs)
    try:
        theirs.close()
        sent = channel.recvmsg(1, _socket.CMSG_SPACE(4))[1]
        notifications = [int.from_bytes(data, sys.byteorder) for _, _, data in sent]
        status = wait_for(command, worker, signals, notifications, confinement[3] if confinement else ({}, {}, {}))
    finally:
        end_all(command, signals)
    os._exit(status)


if __name__ == "__main__":
    main()
