"""Git LFS, as one more filter of a clone's. The program is the real `git-lfs`."""

import re
import shlex
from pathlib import Path

from orchestrator.core.git_conversions import Filter

_POINTER = re.compile(rb"version \S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize \d+\n")


def lfs_filter(url: str, directory: Path | None) -> Filter:
    """The filter for a repository whose git directory is on this machine, or else for one at a URL.

    In the first, content is read from the user's own store and written to it, as by their `git add`. So every worker
    finds what a pointer in a patch stands for, and their `git push` uploads it. The second only downloads."""
    # git-lfs takes a file's size from the work tree's copy, and would cut longer content short. So it gets no copy.
    empty = 'mkdir -p "$GREENLOOP_CLONE/no-files" && cd "$GREENLOOP_CLONE/no-files"'
    if directory is None:
        git = f'GIT_DIR="$GREENLOOP_CLONE" git -c remote.origin.url={shlex.quote(url)}'
    else:
        # git-lfs looks for content beside each alternate too, and so finds that of submodules.
        modules = f"$(find {shlex.quote(str(directory / 'modules'))} -name objects -prune 2>/dev/null | tr '\\n' :)"
        git = f'GIT_DIR={shlex.quote(str(directory))} GIT_ALTERNATE_OBJECT_DIRECTORIES="{modules}" git'
    # It would otherwise write its hooks into the repository.
    strict = "-c core.hooksPath=/dev/null -c lfs.skipdownloaderrors=false -c lfs.fetchinclude= -c lfs.fetchexclude="
    return Filter(process=f"{empty} && GIT_WORK_TREE=. {git} {strict} lfs filter-process", required=True)


def is_stored(pointer: bytes, directory: Path) -> bool:
    """Whether a git directory has the content for what is committed. Anything but a pointer is its own content."""
    found = _POINTER.match(pointer)
    return not found or (directory / "lfs/objects" / (oid := found[1].decode())[:2] / oid[2:4] / oid).exists()
