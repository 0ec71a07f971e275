"""Tells from a test's error whether the sandbox caused it, and how to cure that on this machine."""

import os
import re
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from orchestrator.core.errors import InputError
from orchestrator.core.settings import FILE
from workers.sandbox.backend import Sandbox
from workers.sandbox.selection import choose

_DENIAL = re.compile(r"(?i)permission denied|operation not permitted|\b(EACCES|EPERM)\b|unable to open database file")
_SOCKET = re.compile(r"(?i)socket|\b(listen|connect|bind|dial|tcp|udp|urlopen)\b|connection|fetch failed")
_SHARED_PLACE = re.compile(r"(?<![\w./-])/(tmp\b(?!/greenloop-box-)|dev/(pts|ptmx|shm|tty))")
_TERMINAL = re.compile(r"(?i)out of pty devices|(openpty|forkpty|posix_openpt)\S* failed|failed to create pseudo")
_TERMINAL_CALL = re.compile(r"openpty|forkpty|pty\.")
_NO_ROUTE = re.compile(
    r"(?i)gaierror|\bENOTFOUND|EAI_AGAIN|name resolution|name or service not known|no such host|UnknownHostException"
    r"|could not resolve host|network is unreachable|ENETUNREACH|dial \w+: lookup |failed to lookup address"
)
NEIGHBOUR = re.compile(
    r"""(?:resolve host '|host name "|EAI_AGAIN |ENOTFOUND |-[23] connecting to )([\w-]+)(?![\w.-])"""
)
"""A host with no domain that could not be looked up, such as a Compose file's `db`."""
_LOOPBACK = re.compile(r"localhost|\b127\.\d+\.\d+\.\d+|0\.0\.0\.0|::1\b")
_REMOTE = re.compile(r"https?://[\w-]+\.\w|\b\d{1,3}(\.\d{1,3}){3}\b|getaddrinfo")
_REFUSED = re.compile(r"(?i)connection refused|ECONNREFUSED")
_PORT_TAKEN = re.compile(r"(?i)address already in use|EADDRINUSE")
_PORT = re.compile(r"""(?:localhost|127\.0\.0\.1|::1)["'\])]*[,:\s]+(?:port[= ])?(\d{2,5})\b""")
_FILE_ERRORS = "No such file or directory|Permission denied|Read-only file system"
_FILE = re.compile(
    rf"(?i)(?:(?:{_FILE_ERRORS})(?::|, \w+) '(/[^'\n]+)'|open (/[^\s:]+): (?:{_FILE_ERRORS}))",
)
_VARIABLE = re.compile(r"KeyError: '([A-Z][A-Z0-9_]+)'")
_INSTALLERS = {
    "apt-get": "apt-get install",
    "dnf": "dnf install",
    "pacman": "pacman -S",
    "apk": "apk add",
    "zypper": "zypper install",
}
_APPARMOR = (
    "echo 'abi <abi/4.0>, profile bwrap /usr/bin/bwrap flags=(unconfined) { userns, }'"
    " | sudo tee /etc/apparmor.d/bwrap && sudo apparmor_parser -r /etc/apparmor.d/bwrap"
)
_DOCKER = " ".join(f"--security-opt {name}=unconfined" for name in ("seccomp", "apparmor", "systempaths"))


def needs_the_internet(error: str) -> bool:
    if NEIGHBOUR.search(error):
        return False
    refused = _DENIAL.search(error) and _SOCKET.search(error)
    return bool(_NO_ROUTE.search(error) or (refused and _REMOTE.search(error) and not _LOOPBACK.search(error)))


def obstacle(sandbox: str, error: str) -> str | None:
    """A message that says what the sandbox denied the test, and the cure. None if the user would get the error too."""
    if needs_the_internet(error):
        return None
    if sandbox in ("landlock", "srt"):
        denied = _DENIAL.search(error)
        if _TERMINAL.search(error) or (denied and _TERMINAL_CALL.search(error)):
            return f"It gives tests no terminal. {_to_get_bubblewrap()}"
        if denied and _SOCKET.search(error):
            return f"It refuses tests this socket, even to themselves. {_to_get_bubblewrap()}"
        if sandbox == "landlock" and _PORT_TAKEN.search(error):
            return f"It gives tests no ports of their own, and one was taken. {_to_get_bubblewrap()}"
        if denied and _SHARED_PLACE.search(error):
            return f"It gives tests no /tmp or /dev of their own. {_to_get_bubblewrap()}"
    for name in _VARIABLE.findall(error):
        if name in os.environ and "environ" in error and not name.startswith(("ANTHROPIC_", "GREENLOOP_")):
            return f"It clears your variables, and the test reads {name}. Set [tests] env.{name} in {FILE}."
    return None if sandbox == "none" else _hidden_file(error) or _hidden_server(error)


def shortcomings(sandbox: Sandbox) -> str:
    """What `doctor` says of a back end that is not the best, with the command that gets the best. Else nothing."""
    if sandbox.name != "landlock":
        return ""
    if sandbox.has_loopback():
        return f"Tests can talk to themselves over TCP, but have no UDP, unix socket or /tmp. {_to_get_bubblewrap()}"
    return f"Tests cannot talk to themselves over loopback here. {_to_get_bubblewrap()}"


def _hidden_file(error: str) -> str | None:
    for found in _FILE.finditer(error):
        path = found[1] or found[2]
        if "read-only" not in found[0].lower() and os.access(path, os.R_OK):
            return f"It hides {path}. Add that to [sandbox] read in {FILE}."
        if "no such" not in found[0].lower() and os.access(Path(path).parent, os.W_OK):
            return f"It lets tests write only to the project and $TMPDIR, and not to {path}. {_TO_DO_WITHOUT}"
    return None


def _hidden_server(error: str) -> str | None:
    """Advice for a test that was refused by a port on which a server listens outside. It connects to nothing."""
    ports = set(map(int, _PORT.findall(error))) if _REFUSED.search(error) else set()
    with suppress(psutil.Error):
        for each in psutil.net_connections("tcp") if ports else ():
            if each.status == psutil.CONN_LISTEN and each.laddr and each.laddr.port in ports:
                return f"It hides the server on port {each.laddr.port}. Start one under [tests] services in {FILE}."
    return None


_TO_DO_WITHOUT = f'Leave the test out in [tests] command, or set [sandbox] backend = "none" in {FILE}.'


def _to_get_bubblewrap() -> str:
    if sys.platform != "linux":
        return f"Use a worker on Linux. {_TO_DO_WITHOUT}"
    with suppress(InputError):
        choose("bubblewrap")
        return f'bubblewrap allows it, and works here: set [sandbox] backend = "auto" in {FILE}.'
    sudo = "sudo " if os.getuid() else ""
    installer = next((command for name, command in _INSTALLERS.items() if shutil.which(name)), "apt-get install")
    steps = [] if shutil.which("bwrap") else [f"{sudo}{installer} bubblewrap"]
    if Path("/.dockerenv").exists() or Path("/run/.containerenv").exists():
        install = f"put `{steps[0]}` in the image, and " if steps else ""
        return f"bubblewrap allows it. To get that, {install}start the container with: docker run {_DOCKER}"
    if _kernel("kernel/apparmor_restrict_unprivileged_userns") == "1":
        steps.append(_APPARMOR)
    elif _kernel("kernel/unprivileged_userns_clone") == "0":
        steps.append(f"{sudo}sysctl kernel.unprivileged_userns_clone=1")
    elif _kernel("user/max_user_namespaces") == "0" or not steps:
        steps.append(f"{sudo}sysctl user.max_user_namespaces=15000")
    return f"bubblewrap allows it. To get that: {' && '.join(steps)}"


def _kernel(setting: str) -> str | None:
    file = Path("/proc/sys", setting)
    return file.read_text().strip() if os.access(file, os.R_OK) else None
