"""What a command may do, and how it ended."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

Ending = Literal["timeout", "flood", "stopped"]


@dataclass(frozen=True)
class Policy:
    """What one command may reach: files, variables, the network and time."""

    cwd: Path
    write: Sequence[Path]
    """Paths that can be read, written and executed."""
    read: Sequence[Path] = ()
    """Paths that can be read and executed, beside the system's folders and the toolchains on PATH.

    Missing ones are skipped. One that lies inside a `write` folder is read-only where the back end `seals`.
    """
    hide: Sequence[Path] = ()
    """Paths that are unreadable even beneath a readable folder.

    Inside one, `write`, `read` and virtual environments on PATH still work.
    """
    env: Mapping[str, str] = field(default_factory=dict)
    """Variables that are added to a cleared environment."""
    path: Sequence[Path] = ()
    """Folders that go before the machine's PATH."""
    network: bool = False
    """Opens the network, and passes the machine's proxy, certificate and package-index settings."""
    indexes_only: bool = False
    """With `network`, the command reaches package indexes only, through greenloop's proxy."""
    known_hosts: Path | None = None
    """A file outside the sandbox's reach that lists the hosts which a repository's set-up needs.

    A command with the whole network creates it, and adds the hosts that it reached. One with `indexes_only` reads it.
    """
    home_files: Mapping[str, str] = field(default_factory=dict)
    """The text of files to put in the command's home folder, by relative path."""
    timeout: float = 600


@dataclass(frozen=True)
class Finished:
    """The result of a command."""

    status: int
    """The exit status, as a shell gives it: 128 plus the signal's number if a signal ended the command."""
    output: str
    """Standard output and error, interleaved. Of long output, only the head and the tail are kept."""
    ended: Ending | None
    """Why greenloop ended the command, if it did."""
