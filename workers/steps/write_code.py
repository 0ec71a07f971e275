"""The step `write-code`: the coder writes the implementation."""

from pydantic import Field

from orchestrator.core.commit_message import LONGEST_SUBJECT, subject_from
from orchestrator.core.endings import Verdict
from orchestrator.core.text import clip, one_line
from orchestrator.core.work import DisputedTest
from orchestrator.core.workflow.actions import TESTER
from workers.agent import briefing, prompt, tools
from workers.agent.loop import Agent, run_agent
from workers.agent.toolbox import Toolbox
from workers.step.context import StepContext, verdict


class Code(tools.Finish):
    """End the step, once the task is done."""

    subject: str = Field("", description="The commit's first line, in the project's style. Up to 72 characters.")
    summary: str = Field("", description="The commit's body: what changed and why, in a sentence or two.")
    remarks: str = Field("", description="For the reviewer and the person, and not committed: doubts, what is left.")


def perform(step: StepContext) -> Verdict:
    factory, work, hidden = step.workspaces, step.work, step.hides_tests()
    start = work.implementation or work.stubs

    def run_tests(id: str, patch: bytes, filter: str) -> Verdict:
        return step.call(id, TESTER, "run-tests", implementation=step.put(patch), filter=filter)

    def brief() -> str:
        excerpts, so_far = briefing.quoted(step, work.for_coder), briefing.code_so_far(step, start)
        return briefing.brief(step, "coder", excerpts=excerpts, so_far=so_far)

    tree = factory.base if hidden else step.tree(work.tests, work.recorded)
    toolbox = Toolbox(step.definition.agent, factory, tree, step.get(start), "code", run_tests=run_tests)
    offered = (*tools.READING, *tools.WRITING, tools.Run, tools.RunTests)
    endings: list[type[tools.Ending]] = [Code, tools.Dispute]
    values = {"hidden": hidden, "subjects": prompt.subjects_to_imitate(step)}
    outcome = run_agent(step, Agent("coder", offered, endings, brief, values), toolbox)
    # Untouched stubs are not the coder's work, and must give way to new ones after a dispute.
    own = b"" if not work.implementation and toolbox.patch == step.get(work.stubs) else toolbox.patch
    kept = {"base": factory.base, "implementation": step.put(own), "guard_blocks": outcome.guard_blocks}
    match outcome.ending:
        case Code() as code:
            subject = " ".join(code.subject.split())
            kept["subject"] = (subject if len(subject) <= LONGEST_SUBJECT else subject_from(subject)) or work.subject
            kept |= {"summary": clip(code.summary, 4000) or work.summary, "remarks": clip(code.remarks, 4000)}
            return verdict("success", one_line(subject or code.summary), **kept)
        case tools.Dispute(test=test, reason=reason):
            dispute = DisputedTest(test=one_line(test), reason=clip(reason, 4000))
            return verdict(
                "dispute", f"It disputes {dispute.test}: {one_line(reason)}", disputes=[*work.disputes, dispute], **kept
            )
    return verdict("error", outcome.failure, feedback=[*work.feedback, outcome.failure], **kept)
