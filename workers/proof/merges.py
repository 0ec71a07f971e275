"""Finds the tests that a clean merge has broken. They pass for the user, so they may not be excused."""

from contextlib import suppress

from orchestrator.core.errors import InputError
from orchestrator.core.evidence import Baseline, failing
from orchestrator.core.run_data import Conflict
from orchestrator.core.tasklist.trailers import SESSION
from workers.proof.baseline import measured, of_both_sides
from workers.step.context import StepContext


def broken_by_merge(step: StepContext, found: Baseline) -> Conflict | None:
    """The conflict between the user's commits and the branch's last proven one, if the tip fails where neither does."""
    assert step.session.board
    git, base, tip = step.clone.git, step.context.base, step.context.tip
    proven = git.text("rev-list", "-1", "--first-parent", f"--grep=^{SESSION}: ", tip, f"^{base}")
    if step.context.conflict or not (step.session.board.orders.resolver and proven):
        return None
    # A side on which nothing can be proven says nothing of the merge.
    with suppress(InputError):
        if (common := git.attempt("merge-base", proven, base).stdout.decode().strip()) not in ("", base):
            broken = set(failing(found.outcomes)) - set(failing(of_both_sides(step, proven, base, common).outcomes))
            # A second run tells them from flaky tests.
            if broken and broken & set(failing(measured(step, step.workspaces_at(tip), afresh=True).outcomes)):
                return Conflict(theirs=base, proven=proven)
    return None
