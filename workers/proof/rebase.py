"""Carries a task's patches over to a new base."""

from typing import Any

from orchestrator.core.endings import Verdict
from orchestrator.core.text import clip
from orchestrator.core.work import Work
from workers.step.context import StepContext, verdict


def rebase(step: StepContext, work: Work, tip: str) -> Verdict:
    """Merges each patch onto `tip`. One that conflicts is dropped, and its author is asked to write it again."""
    clone = step.clone
    output: dict[str, Any] = {"base": tip}
    # A merge is set out afresh by its own first step.
    if not work.base or work.merge or not any((*work.patches, work.stubs)):
        return verdict("success", **output)
    clone.fetch(work.base)
    if step.digest(work.base) == step.digest(tip):
        return verdict("success", **output)

    def carried(*patches: str) -> str | None:
        return clone.merge(work.base, tip, step.tree(*patches, base=work.base)) if any(patches) else tip

    def ask_again(patch: str) -> str:
        lost = clip(step.get(patch).decode(errors="backslashreplace"), 20_000)
        return f"Your change conflicts with new commits. Make it again on the new base. It was:\n{lost}"

    tests, recorded = carried(work.tests), carried(work.tests, work.recorded)
    code, stubs = carried(work.implementation), carried(work.stubs)
    output |= {
        "tests": step.put(clone.diff(tip, tests or tip)),
        "recorded": step.put(clone.diff(tests, recorded)) if tests and recorded else "",
        "implementation": step.put(clone.diff(tip, code or tip)),
        "stubs": step.put(clone.diff(tip, stubs or tip)),
    }
    if code is None:
        output["feedback"] = [*work.feedback, ask_again(work.implementation)]
    if tests is None:
        return verdict(
            "tests-conflict", "Its tests conflict with the branch.", rejection=ask_again(work.tests), **output
        )
    return verdict("success" if code else "conflict", "" if code else "Its code conflicts with the branch.", **output)
