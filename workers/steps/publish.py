"""The step `publish`: opens the pull request of a job that asked for one, once its work has landed."""

from orchestrator.core.endings import Verdict
from orchestrator.core.run_data import RunData
from orchestrator.forge.pull_request import LOG_ARGUMENTS, Commit, Proposal, propose, read_commits
from workers.landing.forge import forge_of, push
from workers.step.context import StepContext


def perform(step: StepContext) -> Verdict:
    assert step.session.board and step.spec.branch
    forge, tip, named = forge_of(step), step.session.run_data.tip, step.session.board.orders.base
    push(step)
    step.clone.fetch(tip)

    def commits(*known: str) -> list[Commit]:
        log = step.clone.git(*LOG_ARGUMENTS, "--ignore-missing", tip, "--not", step.context.base, *known)
        return read_commits(log.decode(errors="replace"))

    base = forge.default_branch if named in ("HEAD", step.context.base) else named
    address = propose(forge, step.attempt.store, Proposal(step.spec.branch, base, step.spec.title, commits))
    return RunData(pull_request=address).verdict("success", f"Pull request: {address}")
