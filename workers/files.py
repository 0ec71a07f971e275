"""File-system operations that are safe in folders where untrusted commands have run: locks, deletion, free space."""

import errno
import fcntl
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

LEAST_ROOM = 16_000_000


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Holds an exclusive file lock, which the kernel drops if its holder dies.

    Without `wait`, raises BlockingIOError.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield


def remove(path: Path) -> None:
    """Deletes a file or a folder of any depth and mode, without following links."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    with suppress(RecursionError):
        shutil.rmtree(path, ignore_errors=True)
    if path.exists():
        # These two manage folders that are closed to their owner, and any depth. Neither follows a link.
        env = {"PATH": os.defpath}
        subprocess.run(["chmod", "-R", "u+rwx", path.absolute()], env=env, capture_output=True)
        removed = subprocess.run(["rm", "-rf", "--", path], env=env, capture_output=True)
        if removed.returncode:
            raise OSError(removed.stderr.decode(errors="replace")[:1000])


def check_room(*folders: Path) -> None:
    """Raises ENOSPC if a disk is nearly full, where tests and git fail in ways that would pass for a verdict."""
    for folder in folders:
        there = next(each for each in (folder, *folder.parents) if each.exists())
        disk = os.statvfs(there)
        if (disk.f_blocks and disk.f_bavail * disk.f_frsize < LEAST_ROOM) or (disk.f_files and not disk.f_favail):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(folder))


def signature(path: Path) -> int:
    """A number that changes when anything at or beneath `path` does. It sums change times, which cannot be set back."""
    try:
        total = path.lstat().st_ctime_ns
        folders = [str(path)] if path.is_dir() and not path.is_symlink() else []
        while folders:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    total += entry.stat(follow_symlinks=False).st_ctime_ns
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.path)
    except OSError:
        return 0
    return total
