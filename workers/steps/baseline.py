"""Sets the project up and runs its tests on the base, before anything is spent."""

from orchestrator.core.endings import Verdict
from orchestrator.core.evidence import compare
from orchestrator.core.session import Context
from orchestrator.core.text import plural, some
from workers.proof.baseline import baseline, set_up_base
from workers.proof.checks import failed_checks
from workers.proof.settle import try_hooks
from workers.step import Step, verdict
from workers.workspace.sandbox import choose


def perform(step: Step) -> Verdict:
    if prepared := step.session.data.get("context"):
        step.context = Context.model_validate(prepared)
    sandbox = choose(step.context.settings.sandbox.backend)
    passed, dropped = _choose_checks(step)
    outcomes = baseline(
        step, step.site, "afresh" in step.spec.input, passed if step.site.base == step.context.tip else ()
    )
    if prepared:
        try_hooks(step)
    found = compare(outcomes, outcomes)
    note = f"{plural(found.passed, 'test')} passing on the base (sandbox: {sandbox.name})."
    if found.excused:
        note += f" Failing there, and so excused: {some(found.excused)}."
    if dropped:
        note += f" Left out, as they fail there: {some(f'`{check}`' for check in dropped)}."
    settled = {"context": step.context} if prepared else {}
    return verdict("success", note, base=step.site.base if step.spec.task else "", excused=found.excused, **settled)


def _choose_checks(step: Step) -> tuple[list[str], list[str]]:
    """Adopts the optional checks that pass on the base. Returns those that need no second try, and those left out."""
    settings, site = step.context.settings, step.site_at(step.context.tip)
    if not (optional := settings.tests.optional_checks):
        return [], []
    with site.workspace() as workspace:
        set_up_base(workspace)
        if settings.tests.build:
            workspace.run(settings.tests.build, settings.tests.timeout)
        dropped = failed_checks(workspace, optional)
        adopted = [check for check in optional if check not in dropped]
        # One may have passed only for what another left behind.
        passed = adopted if workspace.is_pristine() else []
    kept = (*settings.tests.checks, *adopted)
    step.context = step.context.but(settings=settings.but(tests=settings.tests.but(checks=kept, optional_checks=())))
    return passed, list(dropped)
