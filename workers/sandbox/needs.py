"""The files and variables of the machine that tools need inside a sandbox."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Needs:
    read: list[Path] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    home_files: dict[str, str] = field(default_factory=dict)
    """The text of files to put in the private home folder, by relative path."""


def text_of(file: Path) -> str:
    """The text of a settings file, which is empty if there is none to read."""
    try:
        # Opening a named pipe would block.
        return file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
    except OSError:
        return ""
