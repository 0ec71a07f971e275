"""The step `write-red-tests`: `write-tests` and `red` as one step, which writes tests and sees them fail."""

from orchestrator.core.endings import Verdict
from orchestrator.core.text import one_line
from orchestrator.core.work import Work
from orchestrator.core.workflow.actions import TESTER
from workers.agent.writing_tests import write_tests
from workers.proof.changed_tests import test_changes
from workers.step.context import StepContext

_ONLY_ADD = (
    "This workflow has no reviewer to agree to a change of existing tests. Leave them as they were, and only add."
)


def perform(step: StepContext) -> Verdict:
    written = write_tests(step)
    if written.outcome != "success":
        return written
    red = step.call("red", TESTER, "red", **written.output)
    output = written.output | red.output
    work = Work.model_validate(output)
    if red.outcome == "error" or work.red is None:
        return red.but(output=output)
    touched = test_changes(step.clone, step.workspaces.base, step.tree(work.tests), {}).touched
    if (changed := (*touched, *work.red.edited, *work.removed)) and not step.spec.workflow.reviewers:
        rejection = f"{_ONLY_ADD} You changed: {', '.join(changed[:20])}."
        return Verdict(
            outcome="error", note=one_line(rejection), output=output | {"rejection": rejection, "removed": []}
        )
    return red.but(outcome="success", output=output)
