"""The step `vouch`: records a PASS for a person's own fix, in place of a review. The evidence is judged as ever."""

from orchestrator.core.endings import Verdict
from orchestrator.core.evidence import Evidence, Review, consents
from orchestrator.core.text import some
from workers.step.context import StepContext, verdict


def perform(step: StepContext) -> Verdict:
    evidence = Evidence.model_validate_json(step.get(step.work.evidence))
    agreed = consents(evidence)
    review = Review(verdict="PASS", feedback="Its owner made it.", change=evidence.change, consents=tuple(agreed))
    review = review.but(allowed=evidence.loosened)
    note = f"On your word: {some(agreed)}." if agreed else "It is your own change, so no agent reviews it."
    if step.work.is_drop:
        note = "You asked for it to be taken back, so no agent reviews that."
    return verdict("success", note, reviews={step.name: review})
