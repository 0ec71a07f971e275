"""Keeps this machine's caches bounded. Each repository's clone and workspaces go together, and never while in use."""

import fcntl
import os
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.store.environment import Environment
from orchestrator.store.records import digest
from workers.files import locked, remove
from workers.sandbox.environment import INHERITED
from workers.sandbox.installers import PASSED
from workers.sandbox.toolchains import INSTALLATIONS, ROOTS, VERSIONS

TRIM_EVERY_SECONDS = 3600
_REPOSITORY = "[0-9a-f]" * 16


def folder_of(environment: Environment, repo: str) -> Path:
    """A repository's cache folder.

    In local mode each toolchain has its own, as one command's set-up may be wrong for another's PATH.
    """
    toolchain = _toolchain(environment) if environment.is_embedded else ""
    return environment.cache / digest(f"{repo}{toolchain}".encode())[:16]


def _toolchain(environment: Environment) -> str:
    """Names the variables that reach the sandbox and can change what a set-up or a test does."""
    values = {
        name: value
        for name, value in os.environ.items()
        if name in (*INHERITED, *ROOTS, *INSTALLATIONS, "HOME", "RUSTUP_HOME", "CARGO_HOME")
        or VERSIONS.fullmatch(name)
        or (PASSED.fullmatch(name) and not name.upper().endswith("_PROXY"))
    }
    # Some version managers give each shell a link of its own to the same folder.
    folders = dict.fromkeys(os.path.realpath(each) for each in os.get_exec_path() if each.startswith("/"))
    return environment.fingerprint(values | {"PATH": os.pathsep.join(folders)})


@contextmanager
def using(environment: Environment, repo: str) -> Iterator[None]:
    """Holds a shared lock on a repository's cache, so that it is not evicted while a step uses it."""
    environment.cache.mkdir(parents=True, exist_ok=True)
    with _lock_of(folder_of(environment, repo)).open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)
        os.utime(lock.fileno())
        yield
    stamp = environment.cache / "trimmed"
    if time.time() - _changed(stamp) > TRIM_EVERY_SECONDS:
        stamp.touch()
        bounds = (environment.cache, environment.cache_gb * 1e9, environment.keep_days * 86400)
        threading.Thread(target=trim, args=bounds, daemon=True).start()


def trim(cache: Path, most_bytes: float = 0, keep_seconds: float = 0) -> tuple[int, int]:
    """Evicts caches, the least recently used first. Returns the bytes that were freed, and those that are left."""
    sizes = {folder: _size(folder) for folder in cache.glob(_REPOSITORY)}
    total = left = sum(sizes.values())
    for folder in sorted(sizes, key=lambda folder: _changed(_lock_of(folder))):
        if left > most_bytes or time.time() - _changed(_lock_of(folder)) > keep_seconds:
            # Renamed first, so that a removal that is cut short leaves nothing that passes for a cache.
            with suppress(BlockingIOError, FileNotFoundError), locked(_lock_of(folder), wait=False):
                folder.rename(cache / f"{secrets.token_hex(8)}.removed")
                left -= sizes[folder]
    for folder in cache.glob("*.removed"):
        with suppress(FileNotFoundError):
            remove(folder)
    return total - left, left


def _lock_of(folder: Path) -> Path:
    return folder.with_suffix(".used")


def _changed(file: Path) -> float:
    return file.stat().st_mtime if file.exists() else 0


def _size(folder: Path) -> int:
    total = 0
    for parent, folders, files in os.walk(folder):
        for name in (*folders, *files):
            with suppress(OSError):
                total += Path(parent, name).lstat().st_blocks * 512
    return total
