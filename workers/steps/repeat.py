"""The step `repeat`: sees the tests fail on the base that a plan says it will mend. The planner's step calls it."""

from orchestrator.core.endings import Verdict
from orchestrator.core.evidence import failing
from orchestrator.core.text import some
from workers.proof.baseline import measured
from workers.proof.mends import named_tests, repeat_on_base
from workers.proof.trees import with_list
from workers.step.context import StepContext, verdict


def perform(step: StepContext) -> Verdict:
    assert step.attempt.visit.call
    names, factory = step.attempt.visit.call.data["names"], with_list(step, step.workspaces)
    base = measured(step, factory)
    if not names and not failing(base.outcomes):
        return verdict("success", mends={})
    named = {name: named_tests(name, base.outcomes) for name in names}
    if unknown := [name for name, ids in named.items() if not ids]:
        return verdict("error", f"`mends` takes the ids of tests that exist, and these are none: {some(unknown)}.")
    ids = [id for each in named.values() for id in each] if names else failing(base.outcomes)
    mends = repeat_on_base(factory, base.outcomes, [id for id in dict.fromkeys(ids) if id not in base.offline])
    if steady := [id for id, mend in mends.items() if not mend.failures]:
        runs = mends[steady[0]].runs
        return verdict(
            "error", f"These passed in all of {runs} runs, so no fix for them can be proven: {some(steady)}."
        )
    return verdict("success", mends=mends)
