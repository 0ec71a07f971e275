"""Runs the git program with a controlled environment."""

import os
import shlex
import shutil
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from subprocess import DEVNULL, PIPE

import psutil

from orchestrator.core.errors import InputError
from orchestrator.store.attempt import Superseded

STOP: ContextVar[threading.Event | None] = ContextVar("stop", default=None)
"""The stop event of the attempt that this thread runs. Setting it ends a git command that waits on the network."""
OLDEST = (2, 38)
FILTERS = "has-filters"
"""A file in a git directory whose filter programs need `USER_ENVIRONMENT`."""
USER_ENVIRONMENT = "GREENLOOP_USER_ENVIRONMENT"
"""A variable that holds shell commands, with which a filter program swaps git's bare environment for the user's."""
_HOW_TO_CONNECT = ("GIT_SSH", "GIT_SSL", "GIT_ASKPASS", "GIT_CONFIG", "GIT_PROXY", "GIT_EXEC_PATH")
_THE_SHELLS_OWN = ("PWD=", "OLDPWD=", "SHELLOPTS=", "BASHOPTS=", "UID=", "EUID=", "PPID=")


class GitError(Exception):
    pass


@dataclass(frozen=True)
class Git:
    """A git command bound to one repository. Its folders are always named, as git's own search may find another."""

    directory: Path
    work_tree: Path | None = None
    index: Path | None = None
    as_user: bool = False
    """Whether to read the user's configuration. It is needed for credentials, but could change what a tree holds."""

    def __call__(self, *arguments: str, input: bytes = b"", env: Mapping[str, str] = {}) -> bytes:
        finished = self.attempt(*arguments, input=input, env=env)
        if finished.returncode:
            raise GitError(f"git {arguments[0]}: {finished.stderr.decode(errors='replace').strip()}")
        return finished.stdout

    def text(self, *arguments: str, input: bytes = b"", env: Mapping[str, str] = {}) -> str:
        return os.fsdecode(self(*arguments, input=input, env=env)).strip("\n")

    def attempt(
        self, *arguments: str, input: bytes = b"", env: Mapping[str, str] = {}, timeout: float = 1800
    ) -> subprocess.CompletedProcess[bytes]:
        """Runs git, and leaves its exit status for the caller to check."""
        command, variables = self.invocation(arguments, env)
        if arguments[0] in ("clone", "fetch", "ls-remote") and (stop := STOP.get()):
            return _until_stopped(command, variables, stop, timeout)
        return subprocess.run(
            command, input=input, capture_output=True, cwd=self.work_tree or "/", env=variables, timeout=timeout
        )

    def invocation(self, arguments: Sequence[str], env: Mapping[str, str]) -> tuple[list[str], dict[str, str]]:
        places = {"GIT_DIR": self.directory, "GIT_WORK_TREE": self.work_tree, "GIT_INDEX_FILE": self.index}
        quiet = ("-c", "core.hooksPath=/dev/null", "-c", "gc.auto=0", "-c", "maintenance.auto=false")
        named = {name: str(path) for name, path in places.items() if path}
        if not self.as_user and (self.directory / FILTERS).exists():
            named[USER_ENVIRONMENT] = _as_user_commands()
        return [_program(), *quiet, *arguments], {**_environment(self.as_user), **named, **env}


def git_directory(root: Path) -> Path:
    marker = root / ".git"
    if marker.is_file():
        return root / first_line(marker).removeprefix("gitdir: ")
    for candidate in (marker, root):
        if (candidate / "HEAD").is_file():
            return candidate
    raise InputError(f"{root} is not a git repository on this worker's machine. Give a URL that workers can reach.")


def first_line(path: Path) -> str:
    return path.read_text(errors="surrogateescape").strip() if path.is_file() else ""


def is_trusted(root: Path) -> bool:
    """Whether the user's git works in a repository: it is their own, or `safe.directory` lists it."""
    asked = subprocess.run([_program(), "rev-parse"], capture_output=True, cwd=root, env=_environment(True))
    return b"safe.directory" not in asked.stderr


def _as_user_commands() -> str:
    ours = {*_environment(False), "GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_CONFIG_PARAMETERS"}
    theirs = (f"{name}={value}" for name, value in _inherited().items() if name.isidentifier() and name.isascii())
    kept = (each for each in theirs if not each.startswith(_THE_SHELLS_OWN))
    return f"unset {USER_ENVIRONMENT} {' '.join(sorted(ours))}; export {shlex.join(kept)}"


def _until_stopped(
    command: list[str], env: Mapping[str, str], stop: threading.Event, timeout: float
) -> subprocess.CompletedProcess[bytes]:
    """Runs a git command that uses the network, until it ends or `stop` is set. SIGTERM lets git remove its locks."""
    deadline = time.monotonic() + timeout
    with psutil.Popen(command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, cwd="/", env=env) as git:
        while not stop.is_set() and time.monotonic() < deadline:
            with suppress(subprocess.TimeoutExpired):
                out, err = git.communicate(timeout=0.2)
                return subprocess.CompletedProcess(command, git.returncode, out, err)
        for process in (*git.children(recursive=True), git):
            with suppress(psutil.NoSuchProcess):
                process.terminate()
    raise Superseded if stop.is_set() else subprocess.TimeoutExpired("git", timeout)


def split(listing: bytes) -> list[str]:
    return os.fsdecode(listing).split("\0")[:-1]


def join(paths: list[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


@cache
def _program() -> str:
    program = shutil.which("git")
    version = subprocess.run([program, "version"], capture_output=True, text=True).stdout if program else ""
    if not program or tuple(int(part) for part in version.split()[2].split(".")[:2]) < OLDEST:
        raise InputError(
            f"greenloop needs git {OLDEST[0]}.{OLDEST[1]} or later. This is {version.strip() or 'missing'}."
        )
    return program


@cache
def _environment(as_user: bool) -> dict[str, str]:
    common = {"LC_ALL": "C", "GIT_TERMINAL_PROMPT": "0", "GIT_LITERAL_PATHSPECS": "1"}
    if not as_user:
        return common | {"PATH": os.defpath, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
    return _inherited() | common | {"GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}


def _inherited() -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("GIT_", "ANTHROPIC_", "GREENLOOP_")) or name.startswith(_HOW_TO_CONNECT)
    }
