"""The step `review`: the reviewer sees the tests, the diff and the evidence, and says PASS or FAIL."""

from typing import Literal

from pydantic import Field

from orchestrator.core.commit_message import proposed_message
from orchestrator.core.endings import Verdict
from orchestrator.core.evidence import Evidence, Review, consents, shortfalls
from orchestrator.core.proposals import ProposalDecision
from orchestrator.core.text import clip, one_line, some
from workers.agent import briefing, tools
from workers.agent.loop import Agent, run_agent
from workers.agent.proposals import allow_loosening
from workers.agent.toolbox import Toolbox
from workers.proof.summary import for_reviewer
from workers.step.context import StepContext, verdict


class ReviewResult(tools.Finish):
    """End the step with your verdict."""

    summary: str = Field("", description="With PASS: only what the person should know.")
    verdict: Literal["PASS", "FAIL"]
    feedback: str = Field("", description="With FAIL: all that must change.")
    fault: Literal["code", "tests"] = Field("code", description="With FAIL: who must act.")


def perform(step: StepContext) -> Verdict:
    work = step.work
    evidence = Evidence.model_validate_json(step.get(work.evidence))
    asked = consents(evidence)

    def brief() -> str:
        message = work.message or proposed_message(work, step.spec.task.text if step.spec.task else step.spec.title)
        values = {"account": for_reviewer(evidence, work), "consents": asked, "message": message, "notes": ()}
        return briefing.brief(step, "reviewer", **values, **briefing.diffs(step))

    toolbox = Toolbox(step.definition.agent, step.workspaces, step.tree(*work.patches))
    outcome = run_agent(step, Agent("reviewer", (*tools.READING, tools.Run), [ReviewResult], brief), toolbox)
    if (said := outcome.ending) is None:
        return verdict("error", outcome.failure, guard_blocks=outcome.guard_blocks)
    feedback = clip(said.feedback or said.summary, 8000)
    review = Review(verdict=said.verdict, feedback=feedback, change=evidence.change, consents=tuple(asked))
    objections = shortfalls(evidence)
    review = review.but(
        summary=clip(said.summary, 8000) if said.feedback and said.summary != said.feedback else "",
        overruled=one_line(" ".join(objections), 600) if said.verdict == "PASS" else "",
    )
    kept = {"reviews": work.reviews | {step.name: review}, "guard_blocks": outcome.guard_blocks}
    if said.verdict == "FAIL":
        told = [*work.feedback, f"The review ({step.name}) said FAIL: {feedback}"]
        if said.fault == "tests":
            return verdict("tests-fail", f"FAIL: {one_line(feedback)}", rejection=told[-1], feedback=told, **kept)
        return verdict("fail", f"FAIL: {one_line(feedback)}", feedback=told, **kept)
    if objections:
        return verdict(
            "fail",
            f"The reviewer passed it, but the evidence does not allow it to land. {one_line(' '.join(objections))}",
            **kept,
        )
    if loosened := [each for each in evidence.loosened if each not in work.allowed]:
        decided = allow_loosening(step, loosened)
        if decided.decision == ProposalDecision.REJECTED:
            refusal = f"A person refused to have this loosened, so take it back: {some(loosened, 30)}. {decided.reason}"
            kept["reviews"] = work.reviews | {step.name: review.but(overruled=one_line(refusal, 600))}
            return verdict("fail", one_line(refusal), feedback=[*work.feedback, refusal.strip()], **kept)
        kept["allowed"] = [*work.allowed, *loosened]
    kept["reviews"] = work.reviews | {step.name: review.but(allowed=evidence.loosened)}
    return verdict("pass", "PASS", **kept)
