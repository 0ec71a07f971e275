"""Path operations that cope with symbolic links and unreadable folders."""

import os
from collections.abc import Iterable
from pathlib import Path

MOST_LINKS = 40


def within(path: Path, folders: Iterable[Path]) -> bool:
    # Path.is_relative_to is ten times slower, and this is asked hundreds of times for each run.
    text = f"{path}/"
    return any(text.startswith(f"{folder}".rstrip("/") + "/") for folder in folders)


def real(path: Path) -> Path:
    """The path with its links resolved. Unlike Path.resolve, this does not raise on a loop of links."""
    return Path(os.path.realpath(path))


def exists(path: Path) -> bool:
    """Whether a path exists. Unlike Path.exists, this does not raise beneath a folder that may not be entered."""
    return os.access(path, os.F_OK)


def links_along(path: Path) -> dict[Path, Path]:
    """Each symbolic link that is crossed on the way to a path, with its target."""
    links: dict[Path, Path] = {}
    here = "/"
    ahead = list(reversed(path.absolute().parts))
    crossed = 0
    while ahead and crossed < MOST_LINKS:
        step = os.path.normpath(os.path.join(here, ahead.pop()))  # noqa: PTH118
        if os.path.islink(step):  # noqa: PTH114
            links[Path(step)] = target = Path(step).readlink()
            ahead += reversed(target.parts)
            crossed += 1
        else:
            here = step
    return links


def personal_folders() -> list[Path]:
    """Folders that hold a person's own files, so that no toolchain can be the whole of one."""
    home = real(Path.home())
    return [home, *(real(home / name) for name in (".local", ".local/share", ".config", ".cache"))]
