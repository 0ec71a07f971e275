"""The step `baseline`: sets the project up and runs its tests on the base, before anything is spent."""

from dataclasses import replace

from orchestrator.core.endings import Verdict
from orchestrator.core.evidence import Baseline, compare
from orchestrator.core.run_data import RunData
from orchestrator.core.text import plural, some
from workers.proof.baseline import measured, set_up_base
from workers.proof.checks import failed_checks
from workers.proof.excused import BrokenByVariable
from workers.proof.finalize import try_hooks
from workers.proof.trees import with_list
from workers.sandbox import choose
from workers.step.context import StepContext, verdict
from workers.workspace.workspace import WorkspaceFactory


def perform(step: StepContext) -> Verdict:
    if prepared := None if step.spec.task else step.session.run_data.context:
        step.context = prepared
    sandbox = choose(step.context.settings.sandbox.backend)
    trial = with_list(step, step.workspaces_at(step.context.tip))
    passed, dropped = _choose_checks(step, trial)
    base, unset = _measure(step, trial, passed)
    if prepared:
        try_hooks(step)
    found = compare(base.outcomes, base.outcomes)
    note = f"{plural(found.passed, 'test')} passing on the base (sandbox: {sandbox.name})."
    if excused := [id for id in found.excused if id not in base.offline]:
        note += f" Failing there, and so excused: {some(excused)}."
    if offline := [id for id in found.excused if id in base.offline]:
        note += f" Not runnable here, as they need the internet, and so excused: {some(offline)}."
    if base.untested:
        note += f" Not tested, so that no change there can land: {some(base.untested)}."
    if unset:
        note += f" Tests run without {some(unset)}, which keeps some from passing."
    if dropped:
        note += f" Left out, as they fail there: {some(f'`{check}`' for check in dropped)}."
    data = RunData(excused=tuple(found.excused))
    output = (data.but(context=step.context) if prepared else data).output()
    return verdict("success", note, base=step.workspaces.base if step.spec.task else "", **output)


def _measure(step: StepContext, trial: WorkspaceFactory, passed: list[str]) -> tuple[Baseline, list[str]]:
    """The baseline, and those of greenloop's variables that the run must do without. `trial` has tried the checks."""
    base, unset = step.workspaces.base if step.spec.task else step.context.tip, list[str]()
    while True:
        factory = replace(step.workspaces_at(base), attempt=trial.attempt)
        try:
            return measured(step, factory, "afresh" in step.spec.input, passed if base == trial.base else ()), unset
        except BrokenByVariable as broken:
            settings = step.context.settings
            # Without CI, a runner takes whatever the code returns for a new snapshot. Only the user may accept that.
            if step.spec.task or (broken.name == "CI" and settings.tests.record):
                raise
            tests = settings.tests.but(env=settings.tests.env | {broken.name: ""})
            step.context = step.context.but(settings=settings.but(tests=tests))
            unset.append(broken.name)


def _choose_checks(step: StepContext, factory: WorkspaceFactory) -> tuple[list[str], list[str]]:
    """Adopts the optional checks that pass on the base. Returns those that need no second try, and those left out."""
    settings = step.context.settings
    if not (optional := settings.tests.optional_checks):
        return [], []
    with factory.workspace() as workspace:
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
