"""The private folder of one run, which holds its HOME and its TMPDIR."""

import fcntl
import os
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from workers.files import remove

PREFIX = "greenloop-box-"
# A folder is made a moment before it is locked.
ABANDONED_AFTER = 60


@dataclass(frozen=True)
class Scratch:
    root: Path

    @property
    def home(self) -> Path:
        return self.root / "home"

    @property
    def tmp(self) -> Path:
        return self.root / "tmp"

    def fill_home(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            file = self.home / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")


@contextmanager
def fresh_scratch() -> Iterator[Scratch]:
    scratch = Scratch(Path(tempfile.mkdtemp(prefix=PREFIX)).resolve())
    with _locked(scratch.root):
        try:
            scratch.home.mkdir()
            scratch.tmp.mkdir()
            yield scratch
        finally:
            # What cannot be removed is no reason to lose the run's result.
            with suppress(OSError, RecursionError):
                remove(scratch.root)


def remove_abandoned() -> None:
    """Remove the folders that killed workers left behind."""
    for folder in Path(tempfile.gettempdir()).glob(f"{PREFIX}*"):
        with suppress(OSError, RecursionError):
            status = folder.lstat()
            if status.st_uid == os.getuid() and time.time() - status.st_mtime > ABANDONED_AFTER:
                with _locked(folder):
                    remove(folder)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
