"""The remote `origin` of a repository on this machine, through the user's own git. Nothing is pushed by force."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from orchestrator.core.errors import InputError
from orchestrator.core.text import one_line, without_passwords

SECONDS = 300
_NOT_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


@dataclass(frozen=True)
class Origin:
    folder: Path

    def url(self, remote: str = "origin") -> str:
        """The remote's URL as the user wrote it, before any `insteadOf`. It is empty if there is no such remote."""
        return self._git("config", f"remote.{remote}.url").stdout.strip()

    def remotes(self) -> list[str]:
        return self._git("remote").stdout.split()

    def check_push(self) -> None:
        """Raises InputError unless origin would take a new branch."""
        self._must("push", "--dry-run", "--no-verify", "--quiet", "origin", "HEAD:refs/heads/greenloop/trial-push")

    def last_seen(self, branch: str, remote: str = "origin") -> str | None:
        """Where the remote's branch was when it was last fetched."""
        return self._git("rev-parse", "--verify", "--quiet", f"refs/remotes/{remote}/{branch}").stdout.strip() or None

    def fetch(self, branch: str, remote: str = "origin") -> str | None:
        """Where the remote's branch is now, or None if it has none."""
        tracking = f"refs/remotes/{remote}/{branch}"
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        fetched = self._git("fetch", *options, remote, f"+refs/heads/{branch}:{tracking}")
        if fetched.returncode and "couldn't find remote ref" in fetched.stderr:
            self._git("update-ref", "-d", tracking)
        elif fetched.returncode:
            raise _failure(fetched)
        return self.last_seen(branch, remote)

    def follow_rewrite(self, branch: str, may_move: bool = True) -> None:
        """Keeps commits that someone has forced off origin's branch from coming back.

        The local branch follows if it has nothing of its own. Otherwise this raises InputError.
        """
        ref, tip = f"refs/heads/{branch}", self.last_seen(branch)
        left = self._git("merge-base", "--fork-point", f"refs/remotes/origin/{branch}", ref).stdout.strip()
        if not (tip and left) or self._git("merge-base", "--is-ancestor", left, tip).returncode == 0:
            return
        has_own = self._git("rev-parse", ref).stdout.strip() != left
        # `git branch` refuses one that is checked out.
        if has_own or not may_move or self._git("branch", "--force", branch, tip).returncode:
            raise InputError(
                f"Commits have been removed from {branch} on origin, and a push would bring them back. "
                f"Remove them here too: git rebase --onto origin/{branch} {left[:12]} {branch}"
            )

    def push(self, branch: str) -> bool:
        """Pushes the branch. False if origin's has commits that it lacks."""
        pushed = self._git("push", "--porcelain", "origin", f"refs/heads/{branch}:refs/heads/{branch}")
        if pushed.returncode and not any(sign in pushed.stdout for sign in ("(fetch first)", "(non-fast-forward)")):
            raise _failure(pushed)
        return pushed.returncode == 0

    def _must(self, *arguments: str) -> None:
        if (finished := self._git(*arguments)).returncode:
            raise _failure(finished)

    def _git(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        env = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        try:
            return subprocess.run(
                ["git", *arguments],
                cwd=self.folder,
                env=env | {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise InputError(f"`git {arguments[0]}` had no answer from the remote in {SECONDS} s.") from None


def _failure(finished: subprocess.CompletedProcess[str]) -> InputError:
    said = without_passwords(one_line(f"{finished.stderr} {finished.stdout}", 500))
    return InputError(f"`git {finished.args[1]}` failed: {said}")
