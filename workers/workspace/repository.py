"""The user's repository. Only the git agent comes here, and it touches nothing but objects and its own branch."""

from pathlib import Path

from orchestrator.core.errors import InputError
from orchestrator.store.crash import crash_point
from workers.workspace.clone import Clone
from workers.workspace.git import Git, GitError, split


class Repository:
    def __init__(self, clone: Clone) -> None:
        self._clone = clone
        self._local = _git_directory(Path(clone.url)) if clone.url.startswith("/") else None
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
                rebasing = _git_directory(Path(place)).glob("rebase-*/head-name")
                if ref in map(_line, rebasing):
                    return place
        return None

    def swap(self, branch: str, old: str | None, new: str, pack: bytes) -> bool:
        """Moves the branch from `old` to `new`, whose objects are in `pack`. False if it is no longer at `old`."""
        ref = f"refs/heads/{branch}"
        # What the user's branch points to must outlive a power cut.
        durably = ("-c", "core.fsync=loose-object,reference")
        try:
            self._git(*durably, "unpack-objects", "-q", input=pack)
            crash_point("objects-copied")
            if self._local:
                self._git(*durably, "update-ref", "-m", "greenloop", "--no-deref", ref, new, old or "")
            else:
                self._git(
                    "push", "--quiet", f"--force-with-lease={ref}:{old or ''}", "--", self._clone.url, f"{new}:{ref}"
                )
        except GitError:
            if self.resolve(ref) == old:
                raise
            return False
        return True


def _git_directory(root: Path) -> Path:
    marker = root / ".git"
    if marker.is_file():
        return root / _line(marker).removeprefix("gitdir: ")
    for candidate in (marker, root):
        if (candidate / "HEAD").is_file():
            return candidate
    raise InputError(f"{root} is not a git repository on this worker's machine. Give a URL that workers can reach.")


def _line(path: Path) -> str:
    return path.read_text(errors="surrogateescape").strip() if path.is_file() else ""
