"""Checks and repairs the embedded Redis's data folder, before Redis opens it."""

import errno
import mmap
import tempfile
from pathlib import Path

from orchestrator.core.errors import InputError
from orchestrator.store.connection import FORMAT_VERSION, check_format

LEAST_ROOM = 4_000_000


def check_folder(folder: Path) -> None:
    """Refuses a folder of an unsupported format. That is read from a file, as merely starting Redis writes to it."""
    file = folder / "format"
    check_format(file.read_bytes() if file.exists() else None)


def prepare_folder(folder: Path) -> None:
    (folder / "format").write_text(f"{FORMAT_VERSION}\n")
    for log in folder.glob("appendonlydir/*.incr.aof"):
        _cut_zeros(log)


def check_room(folder: Path) -> None:
    """Raises InputError if the disk is full, which explains a lost Redis or engine when their logs cannot.

    It tries a write, as the count of free blocks says nothing of quotas.
    """
    try:
        with tempfile.TemporaryFile(dir=folder) as probe:
            probe.write(bytes(LEAST_ROOM))
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise InputError(f"The disk that holds {folder} is full. Make room, and go on.") from None


def _cut_zeros(log: Path) -> None:
    """Truncates the zeros that a power cut can leave at the end of the append-only file, which Redis would refuse.

    Every whole command ends with a newline, so zeros at the end are never data.
    """
    if not (size := log.stat().st_size):
        return
    with log.open("r+b") as file:
        with mmap.mmap(file.fileno(), 0) as content:
            end = size
            while end and not content[end - 1]:
                end -= 1
        if end < size:
            file.truncate(end)
