"""Sets the project up and runs its tests on the base, before anything is spent."""

from orchestrator.core.endings import Verdict
from orchestrator.core.evidence import compare, some
from orchestrator.core.session import Context
from orchestrator.core.text import plural
from workers.proof.baseline import baseline
from workers.step import Step, verdict
from workers.workspace.sandbox import choose


def perform(step: Step) -> Verdict:
    if prepared := step.session.data.get("context"):
        step.context = Context.model_validate(prepared)
    sandbox = choose(step.context.settings.sandbox.backend)
    outcomes = baseline(step, step.site)
    found = compare(outcomes, outcomes)
    note = f"{plural(found.passed, 'test')} passing on the base (sandbox: {sandbox.name})."
    if found.excused:
        note += f" Failing there, and so excused: {some(found.excused)}."
    return verdict("success", note, base=step.site.base if step.spec.task else "", excused=found.excused)
