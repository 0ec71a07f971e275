"""The second half of landing: moves the branch to the recorded commit by compare-and-swap, which is safe to repeat."""

from orchestrator.core.endings import Verdict
from workers.branch import await_checkout
from workers.step import Step, verdict
from workers.workspace.repository import Repository


def perform(step: Step) -> Verdict:
    built, name = step.session.data["built"], step.spec.branch
    assert name
    repository, commit = Repository(step.clone), built["commit"]
    head = repository.resolve(f"refs/heads/{name}")
    if head != commit:
        await_checkout(step)
        step.clone.fetch(built["after"])
        if head != built["from"] or not repository.swap(name, head, commit, step.get(built["pack"])):
            return verdict("overtaken", "The branch has moved.")
    return verdict("success", tip=commit, landed=built.get("landed") or step.session.data.get("landed"))
