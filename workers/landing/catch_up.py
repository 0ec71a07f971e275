"""Merges the user's new commits with a run's branch, whose work they may have squashed or rebased into their own."""

import re
from dataclasses import dataclass
from itertools import islice, takewhile

from orchestrator.core import empty_commit, tasklist
from orchestrator.core.errors import InputError
from orchestrator.core.run_data import BuiltCommit
from orchestrator.core.tasklist import trailers
from workers.git.git import split
from workers.landing.branch import RunBranch, packed

MERGES_TRIED = 200
"""How many pairs of commits are compared, in the search for work that the user has taken."""
_SESSION = re.compile(rf"{trailers.SESSION}: (\S+)")


@dataclass(frozen=True)
class Merge:
    """The merge of a branch's base into its tip."""

    branch: RunBranch
    tree: str
    """The result, with markers where there are conflicts."""
    conflicts: tuple[str, ...]
    common: str
    """The last state that both sides share."""
    is_needless: bool
    """True if the base holds all that the branch does, its marks included."""

    @property
    def title(self) -> str:
        return title(self.branch)

    def build(self) -> BuiltCommit:
        """The commit for the branch to move to: the merge, or the base itself where that loses nothing."""
        branch = self.branch
        if not self.is_needless:
            return branch.build(self.tree, f"{self.title}\n", None, also_after=branch.base)
        nothing = packed(branch.step, branch.base, [branch.base])
        return BuiltCommit(commit=branch.base, expected_head=branch.head, after=branch.base, pack=nothing)


def title(branch: RunBranch) -> str:
    return f"Merge {branch.base[:12]} into {branch.step.spec.branch}"


def merge_base_in(branch: RunBranch) -> Merge:
    clone, name = branch.step.clone, branch.step.spec.branch
    common = clone.git.attempt("merge-base", branch.base, branch.tip).stdout.decode().strip()
    # The branch may have begun before the user's first commit.
    start = empty_commit.ID if not common and _began_empty(branch) else None
    if not (common := common or start or ""):
        raise InputError(f"Your commits share no history with {name}. Delete that branch to start again.")
    own = clone.git.text("rev-list", "--topo-order", branch.tip, f"^{branch.base}").split()
    named = _last_named(branch, own)
    newer = list(takewhile(lambda commit: commit != named, own))
    taken = _last_contained(branch, common, newer) or named or start
    # With that commit as a second parent, git merges as if the user had merged it.
    theirs = clone.commit(f"{branch.base}^{{tree}}", [branch.base, taken], "taken") if taken else branch.base
    tree, conflicts = clone.merge_commits(branch.tip, theirs)
    # The list is written anew in any case, so it cannot be what conflicts.
    conflicts = [path for path in conflicts if path != branch.step.spec.list_path]
    # Moving a branch to the base would be a forced push where the repository is a URL.
    is_needless = taken == branch.tip and clone.url.startswith("/") and _has_its_marks(branch)
    return Merge(branch, tree, tuple(conflicts), taken or common, is_needless)


def _began_empty(branch: RunBranch) -> bool:
    return empty_commit.ID in branch.step.clone.git.text("rev-list", "--max-parents=0", branch.tip).split()


def _last_named(branch: RunBranch, own: list[str]) -> str | None:
    """The last of the branch's commits up to which the user's messages name every task.

    A rebase keeps the trailers and a squash quotes them, even where the user has changed the code on the way.
    """
    git = branch.step.clone.git
    named = set(_SESSION.findall(git.text("log", "--format=%B", branch.base, f"^{branch.tip}")))
    merges = git.text("rev-list", "--merges", branch.tip, f"^{branch.base}").split()
    sessions = dict.fromkeys(merges) | {each.commit: each.session for each in branch.marked}
    covered = list(takewhile(lambda commit: sessions.get(commit, "") in {None, *named}, reversed(own)))
    return covered[-1] if any(sessions[commit] for commit in covered) else None


def _last_contained(branch: RunBranch, common: str, own: list[str]) -> str | None:
    """The first of `own` whose merge into one of the user's commits would change nothing but the list."""
    clone, list_path = branch.step.clone, branch.step.spec.list_path

    def changed(commit: str) -> set[str]:
        return set(split(clone.git("diff-tree", "-r", "--name-only", "-z", common, commit))) - {list_path}

    if not (paths := changed(branch.tip) & changed(branch.base)):
        return None
    wanted = "\n".join([branch.base, f"^{branch.tip}", "--", *(path for path in paths if path.isprintable()), ""])
    touching = clone.git.text("rev-list", "--reverse", "--stdin", input=wanted.encode()).split()
    users = {commit: changed(commit) for commit in touching[:MERGES_TRIED]}
    pairs = (
        (commit, user)
        for commit in own
        if (needed := changed(commit))
        for user, found in users.items()
        if needed <= found
    )
    for commit, user in islice(pairs, MERGES_TRIED):
        tree, conflicts = clone.merge_commits(user, commit)
        if {*conflicts, *clone.changed(user, tree)} <= {list_path}:
            return commit
    return None


def _has_its_marks(branch: RunBranch) -> bool:
    """Whether the user's list has the branch's marks. Without them, its tasks would be paid for again."""
    if branch.step.spec.list_path is None:
        return False
    return tasklist.apply_marks(branch.users_text, [each.mark for each in branch.marked]) == branch.users_text
