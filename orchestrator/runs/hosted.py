"""A checkout whose origin is on a forge, and what its branches hold here and there."""

from functools import cached_property

from orchestrator.checkout.checkout import Checkout
from orchestrator.core.errors import InputError
from orchestrator.forge.github import GitHub
from orchestrator.forge.model import Forge, PullRequest
from orchestrator.forge.origin import Origin
from orchestrator.forge.pull_request import LOG_ARGUMENTS, Commit, read_commits


class Hosted:
    def __init__(self, checkout: Checkout | None, pushes: bool) -> None:
        """Logs in and, if it `pushes`, tries a push, so that nothing is spent on work that could not be delivered."""
        if checkout is None:
            raise InputError("Issues and pull requests need a checkout. Clone the repository, and run greenloop there.")
        self.checkout, self.origin, self.pushes = checkout, Origin(checkout.root), pushes
        if not self.origin.url():
            raise InputError("Issues and pull requests need the remote `origin`, and this repository has none.")
        self.forge: Forge = GitHub(self.origin.url(), checkout.root)
        if pushes:
            self.origin.check_push()

    def sync(self, branch: str) -> str | None:
        """Fetches origin's branch and returns its tip. The local branch is made from it if there is none."""
        tip = self.origin.fetch(branch)
        if tip and not self.checkout.tip(branch):
            self.checkout.must("update-ref", f"refs/heads/{branch}", tip, "")
        self.origin.follow_rewrite(branch)
        return tip

    def branches(self, prefix: str) -> list[str]:
        """The branches, here or last seen on origin, whose names begin so."""
        patterns = (f"refs/heads/{prefix}*", f"refs/remotes/origin/{prefix}*")
        refs = self.checkout.text("for-each-ref", "--format=%(refname)", *patterns).split()
        return sorted({ref[ref.index(prefix) :] for ref in refs})

    def tips(self, branch: str) -> list[str]:
        return [tip for tip in (self.checkout.tip(branch), self.origin.last_seen(branch)) if tip]

    def commits(self, *revisions: str) -> list[Commit]:
        """The commits of tasks among these revisions, oldest first."""
        return read_commits(self.checkout.git(*LOG_ARGUMENTS, "--ignore-missing", *revisions, "--") or "")

    def push(self, branch: str) -> bool:
        """Pushes the branch if it has commits that neither HEAD nor origin has. False if others have pushed first."""
        known = filter(None, ["HEAD", self.origin.last_seen(branch)])
        holds_more = self.checkout.git("rev-list", "-1", f"refs/heads/{branch}", "--not", *known, "--")
        if not holds_more:
            return True
        self.origin.fetch(branch)
        self.origin.follow_rewrite(branch, may_move=False)
        return self.origin.push(branch)

    def conflicting_base(self, pull: PullRequest) -> str | None:
        """The tip of the pull request's base, if that does not merge with its branch."""
        base = self.origin.fetch(pull.base, self._upstream)
        merges = base and self.checkout.attempt("merge-tree", "--write-tree", base, pull.commit).returncode != 1
        return None if merges else base

    def usual_base(self) -> str:
        """The branch that is checked out, if the forge has it, and otherwise its default branch."""
        here = self.checkout.git("symbolic-ref", "--quiet", "--short", "HEAD")
        return here if here and self.origin.last_seen(here, self._upstream) else self.forge.default_branch

    def merged(self) -> str:
        """The forge's default branch as it was last fetched, or else HEAD."""
        return self.origin.last_seen(self.forge.default_branch, self._upstream) or "HEAD"

    @cached_property
    def _upstream(self) -> str:
        """The remote of the repository that gets the pull requests."""
        return next((each for each in self.origin.remotes() if self.forge.is_at(self.origin.url(each))), "origin")
