"""The step `write-code`: the coder writes the implementation."""

from pydantic import Field

from orchestrator.core.endings import Verdict
from orchestrator.core.text import clip, one_line
from orchestrator.core.work import DisputedTest
from orchestrator.core.workflow.actions import TESTER
from workers.agent import briefing, tools
from workers.agent.loop import Agent, run_agent
from workers.agent.toolbox import Toolbox
from workers.step.context import StepContext, verdict


class Code(tools.Finish):
    """End the step, once the task is done. The whole suite is then run."""

    subject: str = Field("", description="The commit's subject. Leave it out unless a hook has refused the message.")


def perform(step: StepContext) -> Verdict:
    factory, work, hidden = step.workspaces, step.work, step.hides_tests()
    start = work.implementation or work.stubs

    def run_tests(id: str, patch: bytes, filter: str) -> Verdict:
        return step.call(id, TESTER, "run-tests", implementation=step.put(patch), filter=filter)

    def brief() -> str:
        return briefing.brief(step, "coder", files=step.clone.changed(factory.base, step.tree(start)))

    tree = factory.base if hidden else step.tree(work.tests, work.recorded)
    toolbox = Toolbox(step.definition.agent, factory, tree, step.get(start), "code", run_tests=run_tests)
    offered = (*tools.READING, *tools.WRITING, tools.Run, tools.RunTests)
    endings: list[type[tools.Ending]] = [Code, tools.Dispute]
    outcome = run_agent(step, Agent("coder", offered, endings, brief, {"hidden": hidden}), toolbox)
    # Untouched stubs are not the coder's work, and must give way to new ones after a dispute.
    own = b"" if not work.implementation and toolbox.patch == step.get(work.stubs) else toolbox.patch
    kept = {"base": factory.base, "implementation": step.put(own), "guard_blocks": outcome.guard_blocks}
    match outcome.ending:
        case Code(summary=summary, subject=subject):
            kept["subject"] = one_line(subject, 72) or work.subject
            return verdict("success", one_line(summary), summary=clip(summary, 4000), **kept)
        case tools.Dispute(test=test, reason=reason):
            dispute = DisputedTest(test=one_line(test), reason=clip(reason, 4000))
            return verdict(
                "dispute", f"It disputes {dispute.test}: {one_line(reason)}", disputes=[*work.disputes, dispute], **kept
            )
    return verdict("error", outcome.failure, feedback=[*work.feedback, outcome.failure], **kept)
