"""Merges the user's new commits with a run's branch, whose work they may have squashed or rebased into their own."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

from orchestrator.core import empty_commit, tasklist
from orchestrator.core.errors import InputError
from orchestrator.core.run_data import BuiltCommit, merge_title
from orchestrator.core.tasklist import trailers
from workers.git.git import split
from workers.landing.branch import RunBranch, packed

MERGES_TRIED = 200
"""How many pairs of commits are compared, in the search for work that the user has taken."""
_SESSION = re.compile(rf"{trailers.SESSION}: (\S+)")


@dataclass(frozen=True)
class Merge:
    """The merge of a commit, such as the user's HEAD, into a branch's tip."""

    branch: RunBranch
    theirs: str
    tree: str
    """The result, with markers where there are conflicts."""
    conflicts: tuple[str, ...]
    common: str
    """The last state that both sides share."""

    @property
    def title(self) -> str:
        return merge_title(self.theirs, self.branch.step.spec.branch)

    def build(self) -> BuiltCommit:
        """The commit for the branch to move to: the merge, or the base itself where that loses nothing."""
        branch = self.branch
        if self.common == branch.tip and self.theirs == branch.base and _may_start_again(branch):
            return move_to(branch, branch.base)
        return branch.build(self.tree, f"{self.title}\n", None, also_after=self.theirs)


def next_to_take_in(branch: RunBranch, others: Sequence[str]) -> str | None:
    """The first commit that the branch lacks: one of `others` that is not the user's own, or else the base."""
    clone = branch.step.clone
    for commit in others:
        clone.fetch(commit)
    wanted = (*(commit for commit in others if not clone.is_ancestor(commit, branch.base)), branch.base)
    return next((commit for commit in wanted if not clone.is_ancestor(commit, branch.tip)), None)


def move_to(branch: RunBranch, commit: str) -> BuiltCommit:
    """A move of the branch to a commit that the repository has."""
    return BuiltCommit(
        commit=commit, expected_head=branch.head, after=commit, pack=packed(branch.step, commit, [commit])
    )


def merge_in(branch: RunBranch, theirs: str) -> Merge:
    clone, name = branch.step.clone, branch.step.spec.branch
    common = clone.git.attempt("merge-base", theirs, branch.tip).stdout.decode().strip()
    # The branch may have begun before the user's first commit.
    start = empty_commit.ID if not common and _began_empty(branch) else None
    if not (common := common or start or ""):
        raise InputError(f"Your commits share no history with {name}. Delete that branch to start again.")
    own = clone.git.text("rev-list", "--topo-order", branch.tip, f"^{theirs}").split()
    named = _last_named(branch, theirs, own)
    newer = list(takewhile(lambda commit: commit != named, own))
    taken = _last_contained(branch, theirs, common, newer) or named or start
    # With that commit as a second parent, git merges as if the user had merged it.
    joined = clone.commit(f"{theirs}^{{tree}}", [theirs, taken], "taken") if taken else theirs
    tree, conflicts = clone.merge_commits(branch.tip, joined)
    # The list is written anew in any case, so it cannot be what conflicts.
    conflicts = [path for path in conflicts if path != branch.step.spec.list_path]
    return Merge(branch, theirs, tree, tuple(conflicts), taken or common)


def _began_empty(branch: RunBranch) -> bool:
    return empty_commit.ID in branch.step.clone.git.text("rev-list", "--max-parents=0", branch.tip).split()


def _last_named(branch: RunBranch, theirs: str, own: list[str]) -> str | None:
    """The last of the branch's commits up to which the user's messages name every task.

    A rebase keeps the trailers and a squash quotes them, even where the user has changed the code on the way.
    """
    git = branch.step.clone.git
    named = set(_SESSION.findall(git.text("log", "--format=%B", theirs, f"^{branch.tip}")))
    merges = git.text("rev-list", "--merges", branch.tip, f"^{theirs}").split()
    sessions = dict.fromkeys(merges) | {each.commit: each.session for each in branch.marked}
    covered = list(takewhile(lambda commit: sessions.get(commit, "") in {None, *named}, reversed(own)))
    return covered[-1] if any(sessions[commit] for commit in covered) else None


def _last_contained(branch: RunBranch, theirs: str, common: str, own: list[str]) -> str | None:
    """The first of `own` whose merge into one of the user's commits would change nothing but the list."""
    clone, list_path = branch.step.clone, branch.step.spec.list_path

    def changed(commit: str) -> set[str]:
        return set(split(clone.git("diff-tree", "-r", "--name-only", "-z", common, commit))) - {list_path}

    if not (paths := changed(branch.tip) & changed(theirs)):
        return None
    wanted = "\n".join([theirs, f"^{branch.tip}", "--", *(path for path in paths if path.isprintable()), ""])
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


def _may_start_again(branch: RunBranch) -> bool:
    """Whether a branch whose work the user has taken may be moved to their HEAD."""
    step, clone = branch.step, branch.step.clone
    assert step.session.board
    # That would need a forced push if the repository is a URL, or if the branch is on origin.
    is_pushed = not all(clone.is_ancestor(commit, branch.base) for commit in step.session.board.orders.take_in)
    if is_pushed or not clone.url.startswith("/") or step.spec.list_path is None:
        return False
    # Without its marks, its tasks would be paid for again.
    return tasklist.apply_marks(branch.users_text, [each.mark for each in branch.marked]) == branch.users_text
