"""The step `move`, the second half of landing: an idempotent compare-and-swap of the branch to the built commit."""

from orchestrator.core.endings import Verdict
from orchestrator.core.run_data import RunData
from orchestrator.store.crash_points import crash_point
from workers.git.clone import CommitMissing
from workers.git.repository import Repository
from workers.landing.branch import await_checkout
from workers.step.context import StepContext, verdict


def perform(step: StepContext) -> Verdict:
    data, name = step.session.run_data, step.spec.branch
    built = data.built
    assert built and name
    repository, commit = Repository(step.clone), built.commit
    head = repository.resolve(f"refs/heads/{name}")
    if head == built.expected_head:
        await_checkout(step)
        try:
            step.clone.fetch(built.after)
        except CommitMissing:
            return verdict("overtaken", "The commit to build on has been pruned.")
        swapped = repository.swap(name, head, commit, step.get(built.pack))
        crash_point("branch-moved")
        head = commit if swapped else repository.resolve(f"refs/heads/{name}")
    if head is None or not _holds(step, head, commit, built.after):
        return verdict("overtaken", "The branch has moved.")
    return RunData(tip=head, landed=built.landed or data.landed).verdict("success")


def _holds(step: StepContext, head: str, commit: str, parent: str) -> bool:
    """True if the branch contains the commit.

    An earlier attempt may have moved it, and the user may have committed on top since.
    """
    if head == commit:
        return True
    for each in (head, parent):
        step.clone.fetch(each)
    return commit in step.clone.git.text("rev-list", f"{parent}..{head}").split()
