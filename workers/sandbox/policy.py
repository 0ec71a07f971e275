"""What a command may do, and how it ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Ending = Literal["timeout", "flood", "stopped"]


@dataclass(frozen=True)
class Policy:
    cwd: Path
    write: Sequence[Path]
    """Read, write and execute."""
    read: Sequence[Path] = ()
    """Read and execute, beside the system's folders and the toolchains on PATH. Missing ones are skipped.

    One that lies inside a `write` folder is read-only where the back end `seals`.
    """
    hide: Sequence[Path] = ()
    """Unreadable even beneath a readable folder. Inside one, `write`, `read` and virtual environments on PATH work."""
    env: Mapping[str, str] = field(default_factory=dict)
    """Added to a cleared environment."""
    path: Sequence[Path] = ()
    """Put before the machine's PATH."""
    network: bool = False
    """Opens the network, and passes the machine's proxy, certificate and package-index settings."""
    indexes_only: bool = False
    """With `network`, the command reaches package indexes only, through greenloop's proxy."""
    known_hosts: Path | None = None
    """A file outside the sandbox's reach that lists the hosts which a repository's set-up needs.

    A command with the whole network creates it, and adds the hosts that it reached. One with `indexes_only` reads it.
    """
    home_files: Mapping[str, str] = field(default_factory=dict)
    """The text of files to put in its home folder, by relative path."""
    timeout: float = 600


@dataclass(frozen=True)
class Finished:
    status: int
    """As a shell gives it: 128 plus the signal's number for a command that a signal ended."""
    output: str
    """Standard output and error, interleaved. Of a long one, the head and the tail."""
    ended: Ending | None
    """Why greenloop ended the command, if it did."""
