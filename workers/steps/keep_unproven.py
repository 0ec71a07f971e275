"""The step `keep-unproven`: builds the commit of Claude Code's work, which ticks nothing and has no trailer of a
finished task.
"""

from orchestrator.core.endings import Verdict
from orchestrator.core.run_data import BuiltCommit, RunData
from orchestrator.core.session import RunOptions
from orchestrator.core.text import one_line
from workers.landing.branch import commit_as, packed, sanitize_message
from workers.step.context import StepContext, verdict


def perform(step: StepContext) -> Verdict:
    work, base, title = step.work, step.workspaces.base, step.secrets.redact(step.spec.title)
    body = sanitize_message(
        f"{one_line(f'Unproven: {title}', 72)}\n\n{work.summary}\n\nWritten by Claude Code, and not proven by tests."
    )
    message = f"{body}\n\nGreenloop-Unproven: {step.session.id}\n"
    author = RunOptions(workflow=step.spec.workflow, **step.spec.input["author"])
    commit = commit_as(step, author, f"{step.tree(work.implementation)}^{{tree}}", [base], message)
    built = BuiltCommit(commit=commit, landed=commit, expected_head=None, after=base, pack=packed(step, commit, [base]))
    return verdict("success", commit=commit, **RunData(built=built).output())
