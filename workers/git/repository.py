"""The user's repository, as the landing steps reach it. They write only objects and greenloop's own branch."""

import os
from contextlib import suppress
from pathlib import Path

from orchestrator.core.git_conversions import LFS, Conversions, filters_in, read_configuration, read_conversions
from orchestrator.store.crash_points import crash_point
from workers.git.clone import Clone
from workers.git.filters import FilterRules
from workers.git.git import Git, GitError, first_line, git_directory, split
from workers.git.lfs import lfs_filter

# What the user's branch points to must outlive a power cut.
_DURABLY = ("-c", "core.fsync=loose-object,reference")


class Repository:
    def __init__(self, clone: Clone) -> None:
        self._clone = clone
        self._local = git_directory(Path(clone.url)) if clone.url.startswith("/") else None
        self._git = Git(self._local or clone.git.directory, as_user=True)

    def resolve(self, ref: str) -> str | None:
        if self._local:
            found = self._git.attempt("rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")
            if found.returncode > 1:
                raise GitError(found.stderr.decode(errors="replace").strip())
            return found.stdout.decode().strip() or None
        listed = dict(
            line.split("\t")[::-1] for line in self._git.text("ls-remote", "--", self._clone.url, ref).splitlines()
        )
        return listed.get(ref) or listed.get(f"refs/heads/{ref}")

    def configuration(self, pattern: str) -> dict[str, str]:
        listed = split(self._git.attempt("config", "-z", "--get-regexp", pattern).stdout)
        return {name: value for name, _, value in (entry.partition("\n") for entry in listed)}

    def checked_out(self, branch: str) -> str | None:
        """The worktree that has the branch checked out, or is rebasing it."""
        if self._local is None:
            return None
        ref = f"refs/heads/{branch}"
        for worktree in self._git.text("worktree", "list", "--porcelain", "-z").split("\0\0"):
            lines = worktree.split("\0")
            place = lines[0].removeprefix("worktree ")
            if f"branch {ref}" in lines:
                return place
            if "detached" in lines and Path(place, ".git").exists():
                rebasing = git_directory(Path(place)).glob("rebase-*/head-name")
                if ref in map(first_line, rebasing):
                    return place
        return None

    def swap(self, branch: str, old: str | None, new: str, pack: bytes) -> bool:
        """Compare-and-swap: moves the branch from `old` to `new`, whose objects are in `pack`.

        False if not at `old`.
        """
        ref = f"refs/heads/{branch}"
        try:
            self._git(*_DURABLY, "unpack-objects", "-q", input=pack)
            crash_point("objects-copied")
            if self._local:
                self._move(ref, old, new, pack)
            else:
                self._git(
                    "push", "--quiet", f"--force-with-lease={ref}:{old or ''}", "--", self._clone.url, f"{new}:{ref}"
                )
        except GitError:
            if self.resolve(ref) == old:
                raise
            return False
        return True

    def is_writable(self) -> bool:
        if self._local is None:
            return True
        common = Path(self._git.text("rev-parse", "--path-format=absolute", "--git-common-dir"))
        folders = (common / "objects", common / "refs/heads", common / "refs/heads/greenloop")
        return all(os.access(folder, os.W_OK) for folder in folders if folder.is_dir())

    def _move(self, ref: str, old: str | None, new: str, pack: bytes) -> None:
        """Moves a local ref, and makes sure that its whole history is present.

        `update-ref` accepts a commit whose history is missing, as it is once the user has pruned a deleted branch.
        """
        update = (*_DURABLY, "update-ref", "-m", "greenloop", "--no-deref")
        self._complete(ref, old, new, pack)
        self._git(*update, ref, new, old or "")
        # Until the ref moved, nothing kept a `git gc` from taking the objects away again.
        try:
            self._complete(ref, old, new, pack)
        except GitError:
            self._git(*update, *((ref, old, new) if old else ("-d", ref, new)))
            raise

    def _complete(self, ref: str, old: str | None, new: str, pack: bytes) -> None:
        """Copies from the clone whatever the repository lacks of the history of `new`."""
        # A commit graph goes on vouching for commits that have been pruned.
        walk = ("--no-replace-objects", "-c", "core.commitGraph=false", "rev-list", "--objects", "--quiet", new)
        known = ("--not", *filter(None, [old]), f"--exclude={ref}", "--glob=refs/*", "--")
        if self._git.attempt(*walk, *known).returncode == 0:
            return
        clone = self._clone.git
        clone("unpack-objects", "-q", input=pack)
        refs = self._git.text("for-each-ref", "--format=%(objectname) %(refname)").split("\n")
        tips = "".join(f"{line.partition(' ')[0]}\n" for line in refs if line and not line.endswith(f" {ref}"))
        listed = clone.text("cat-file", "--batch-check=%(objectname)", input=tips.encode()).split("\n")
        wanted = "".join(f"^{tip}\n" for tip in listed if tip.isalnum()) + f"{new}\n"
        history = clone("pack-objects", "--revs", "--stdout", "--quiet", input=wanted.encode())
        self._git(*_DURABLY, "unpack-objects", "-q", input=history)
        self._git(*walk, *known)


def rules_of(url: str, conversions: Conversions | None) -> FilterRules:
    """The filter rules for a repository.

    With no `conversions` from the client, this machine's git is asked for them.
    """
    if conversions and not conversions.filters:
        return FilterRules(conversions)
    is_checkout = url.startswith("/") and Path(url, ".git").exists()
    place = url if is_checkout else "/"
    git = Git(git_directory(Path(url)) if is_checkout else Path(os.devnull), as_user=True)

    def ask(*arguments: str) -> str:
        return git.attempt(*arguments).stdout.decode(errors="replace").rstrip("\n")

    def read(file: str) -> str:
        with suppress(OSError):
            return Path(place, Path(file).expanduser()).read_text("utf-8-sig", errors="replace")
        return ""

    conversions = conversions or read_conversions(ask, read, os.environ, is_checkout)
    programs = filters_in(read_configuration(ask)) if conversions.filters else {}
    if LFS in conversions.filters:
        programs[LFS] = lfs_filter(url, git_directory(Path(url)) if url.startswith("/") else None)
    return FilterRules(
        conversions, {name: each for name, each in programs.items() if name in conversions.filters}, place
    )
