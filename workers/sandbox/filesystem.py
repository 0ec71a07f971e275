"""Decides which of the machine's files a command can read and write. The back ends only enforce that."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path

from workers.sandbox.credentials import credentials_in, system_secrets
from workers.sandbox.paths import exists, links_along, real, within
from workers.sandbox.policy import Policy
from workers.sandbox.scratch import Scratch

SYSTEM = tuple(
    Path(folder)
    for folder in (
        *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix/store"),
        # Runtimes size their thread pools and heaps by these.
        *("/sys/devices/system", "/sys/fs/cgroup", "/sys/kernel/mm"),
    )
)


class FileAccess(Enum):
    HIDDEN = auto()
    SECRET = auto()
    """Hidden, though the names of the files in it may show."""
    READ = auto()
    WRITE = auto()

    @property
    def readable(self) -> bool:
        return self in (FileAccess.READ, FileAccess.WRITE)


@dataclass
class VisibleFiles:
    """The access that a command has to each path."""

    rules: dict[Path, FileAccess] = field(default_factory=dict)
    """Access by real path. Of the rules at and above a path, the deepest holds."""
    links: dict[Path, Path] = field(default_factory=dict)
    """The symbolic links through which readable paths were named."""

    def add(self, paths: Iterable[Path], access: FileAccess, distrusted: Sequence[Path] = ()) -> None:
        """Sets the access to some paths.

        A link in a `distrusted` folder may be an earlier command's work, and opens nothing outside those folders.
        """
        for path in filter(exists, paths):
            links = links_along(path)
            target = real(path) if links or ".." in path.parts else path.absolute()
            if any(within(link, distrusted) for link in links) and not within(target, distrusted):
                continue
            self.rules[target] = access
            if access.readable:
                self.links |= links

    def access(self, path: Path) -> FileAccess:
        return next((self.rules[at] for at in (path, *path.parents) if at in self.rules), FileAccess.HIDDEN)

    def changes(self) -> list[tuple[Path, FileAccess]]:
        """The rules that make a difference, each folder before what it holds."""
        changes = []
        for path, access in sorted(self.rules.items()):
            above = self.access(path.parent) if path.parents else FileAccess.HIDDEN
            if access is not above and (access.readable or above.readable):
                changes.append((path, access))
        return changes


def visible_files(policy: Policy, needed: Sequence[Path], scratch: Scratch) -> VisibleFiles:
    """Works out a policy's file access. Where two rules name one path, the later holds.

    `needed` is what toolchains and installers must be able to read.
    """
    given = given_folders(policy)
    write = [place for place in map(real, policy.write) if within(place, given)]
    needed = [path for path in dict.fromkeys(needed) if not within(real(path), write)]
    files = VisibleFiles()
    files.add(SYSTEM, FileAccess.READ)
    # Any of the folders hidden here may lie beneath a system folder.
    if sys.prefix != sys.base_prefix and not within(real(Path(sys.prefix)), given):
        files.add([Path(sys.prefix)], FileAccess.HIDDEN)
    files.add(needed, FileAccess.READ, distrusted=write)
    files.add(filter(_dispensable, [real(Path.home()), scratch.root.parent]), FileAccess.HIDDEN)
    files.add([*system_secrets(), *credentials_in(needed)], FileAccess.SECRET)
    files.add(policy.read, FileAccess.READ, distrusted=given)
    files.add(policy.hide, FileAccess.HIDDEN)
    files.add([*policy.write, scratch.root], FileAccess.WRITE, distrusted=given)
    return files


def given_folders(policy: Policy) -> list[Path]:
    """The real places of `write` and `read`, less those that are reached through a link in another of them."""
    named = {path: real(path) for path in (*policy.write, *policy.read)}
    return [
        place for path, place in named.items() if not any(within(link, named.values()) for link in links_along(path))
    ]


def _dispensable(folder: Path) -> bool:
    """Whether a folder can be hidden without hiding the system. Service accounts have homes such as / and /usr/sbin."""
    return not any(within(path, [folder]) for path in (*SYSTEM, *map(Path, ("/usr/bin", "/usr/sbin", "/usr/local"))))
