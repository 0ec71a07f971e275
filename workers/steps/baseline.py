"""The step `baseline`: sets the projects up and runs their tests on the base, before anything is spent."""

from contextlib import suppress
from dataclasses import replace

from orchestrator.core.endings import Verdict
from orchestrator.core.errors import InputError
from orchestrator.core.evidence import Baseline, compare
from orchestrator.core.proposed_settings import OFFER, PROPOSE, seeks_settings
from orchestrator.core.run_data import RunData
from orchestrator.core.settings import Settings
from orchestrator.core.suites import Suite, every_suite, remedies_of, suite_of_test, suites_in_use, with_suite
from orchestrator.core.text import clip, one_line, plural, some
from workers.proof.baseline import BrokenSuites, Trials, failing_check, measured, remember, set_up_base
from workers.proof.checks import failed_checks
from workers.proof.diagnostics import why_it_fails
from workers.proof.excused import BrokenByVariable
from workers.proof.finalize import try_hooks
from workers.proof.merges import broken_by_merge
from workers.proof.remedying import MOST_REMEDIES, Remedied, Remedying, Result
from workers.proof.settings_trial import try_settings
from workers.proof.trees import with_list
from workers.sandbox import choose
from workers.step.context import StepContext, verdict
from workers.workspace.workspace import Workspace, WorkspaceFactory


def perform(step: StepContext) -> Verdict:
    if prepared := None if step.spec.task else step.session.run_data.context:
        step.context = prepared
    sandbox = choose(step.context.settings.sandbox.backend)
    if seeks_settings(step.spec):
        return RunData(context=prepared).verdict("success") if prepared else _try_the_proposal(step)
    base, unset = _measure(step)
    if prepared:
        try_hooks(step)
    found, suites = compare(base.outcomes, base.outcomes), every_suite(step.context.settings)
    note = f"{plural(found.passed, 'test')} passing on the base (sandbox: {sandbox.name})."
    if excused := [id for id in found.excused if id not in base.offline]:
        note += f" Failing there, and so excused: {some(excused)}."
    if offline := [id for id in found.excused if id in base.offline]:
        note += f" Not runnable here, as they need the internet, and so excused: {some(offline)}."
    if base.untested:
        note += f" Not tested, so that no change there can land: {some(base.untested)}."
    if unrun := [each.name or "at the root" for each in suites if each.tests.detected.left_out]:
        note += f" Suites that are left out, for reasons that `greenloop doctor` gives: {some(unrun)}."
    if remedies := remedies_of(suites_in_use(step.context.settings)):
        note += f" Fewer pass as first detected, so the tests run with {some(remedies, MOST_REMEDIES)}."
    if unset:
        note += f" Tests run without {some(unset)}, which keeps some from passing."
    if dropped := [each.from_the_root(check) for each in suites for check in each.tests.detected.failing_checks]:
        note += f" Left out, as they fail there: {some(f'`{check}`' for check in dropped)}."
    if prepared and found.excused and (conflict := broken_by_merge(step, base)):
        step.context = step.context.but(conflict=conflict)
    data = RunData(
        excused=tuple(found.excused), failing=tuple(excused), passing=_passing_by_suite(step.context.settings, base)
    )
    output = (data.but(context=step.context) if prepared else data).output()
    return verdict("success", note, base=step.workspaces.base if step.spec.task else "", **output)


def _try_the_proposal(step: StepContext) -> Verdict:
    """The baseline under the settings that an agent has proposed. Why they fail is feedback for that agent."""
    proposal = step.work.findings[PROPOSE]
    try:
        return verdict("success", f"Accepted: {plural(try_settings(step, proposal), 'test')} passing.")
    except InputError as error:
        told = f"Not accepted: {error}"
        return verdict(
            "error", one_line(told, 300), feedback=[*step.work.feedback, f"{proposal}\n\n{clip(told, 5000)}"]
        )


def _measure(step: StepContext) -> tuple[Baseline, list[str]]:
    """The baseline, and those of greenloop's variables that the run must do without."""
    tip, unset, passed = step.context.tip, list[str](), list[str]()
    base, attempt = step.workspaces.base if step.spec.task else tip, step.workspaces_at(tip).attempt
    trials, tried = Trials() if step.spec.task else Trials(Remedying(step).consider), dict[str, dict[str, str]]()
    while True:
        try:
            first = with_list(step, replace(step.workspaces_at(tip), attempt=attempt))
            if "afresh" in step.spec.input and not step.spec.task:
                return _measure_afresh(step, first, trials, tried), unset
            if not step.spec.task:
                passed += _choose_checks(step, first)
            factory = replace(step.workspaces_at(base), attempt=attempt)
            return measured(step, factory, "afresh" in step.spec.input, passed, trials=trials), unset
        except Remedied:
            passed.clear()
        except BrokenByVariable as broken:
            own = broken.suite.tests
            # Without CI, a runner takes whatever the code returns for a new snapshot. Only the user may accept that.
            if step.spec.task or (broken.name == "CI" and own.record):
                _leave_out(step, BrokenSuites({broken.suite.name: str(broken)}))
                continue
            _change(step, broken.suite, env=own.env | {broken.name: ""})
            unset += [broken.name] * (broken.name not in unset)
        except BrokenSuites as broken:
            with suppress(Remedied):
                if broken.setup:
                    trials.consider(broken.setup.suite, Result(said=broken.setup.output))
                _leave_out(step, broken)


def _measure_afresh(
    step: StepContext, factory: WorkspaceFactory, trials: Trials, tried: dict[str, dict[str, str]]
) -> Baseline:
    """Measures the baseline, and tries the optional checks after the tests, which is where a task must pass them.

    A run tries them first, as its cache of baselines goes by those that it adopts. `tried` gets those that
    fail, for each suite."""

    def try_optional_checks(workspace: Workspace) -> None:
        suite = workspace.suite
        tried[suite.name] = failing = {}
        stumbled: dict[str, str] = {}
        for check in suite.tests.optional_checks or ():
            was_pristine = workspace.is_pristine()
            for said in failed_checks(workspace, [check]).values():
                failing[check] = why_it_fails(workspace, said)
                stumbled |= {} if was_pristine else {check: said}
        if stumbled:
            set_up_base(workspace)
            if suite.tests.build:
                workspace.run(suite.tests.build, suite.tests.timeout)
        for check, said in stumbled.items():
            # A run would adopt it, and then find that it fails.
            if not failed_checks(workspace, [check]):
                raise failing_check(suite, check, said)

    found = measured(step, factory, afresh=True, after_checks=try_optional_checks, trials=trials)
    for suite in suites_in_use(step.context.settings):
        if suite.tests.optional_checks:
            _adopt(step, suite, tried.get(suite.name, {}))
    remember(step, step.workspaces_at(factory.base), factory.base, found)
    return found


def _leave_out(step: StepContext, broken: BrokenSuites) -> None:
    """Goes on without these suites, if they were only detected and another is left. Otherwise raises the error."""
    suites = suites_in_use(step.context.settings)
    gone = [suite for suite in suites if suite.name in broken.reasons]
    rest = [suite for suite in suites if suite not in gone and suite.tests.command]
    is_needed = any(not suite.name or suite.tests.detected.is_given or not suite.tests.command for suite in gone)
    if step.spec.task or is_needed or not (gone and rest):
        # No settings cure what the sandbox denies, except those that would leave tests out.
        raise broken if step.spec.task or "The sandbox (" in str(broken) else InputError(f"{broken} {OFFER}")
    for suite in gone:
        _change(step, suite, detected=suite.tests.detected.but(left_out=broken.reasons[suite.name]))


def _choose_checks(step: StepContext, factory: WorkspaceFactory) -> list[str]:
    """Adopts the optional checks that pass on the base. Returns those that need no second try."""
    if not (suites := [suite for suite in suites_in_use(step.context.settings) if suite.tests.optional_checks]):
        return []
    passed: list[str] = []
    with factory.workspace() as workspace:
        set_up_base(workspace)
        for suite in suites:
            tests = suite.tests
            with workspace.only(suite):
                if tests.build:
                    workspace.run(tests.build, tests.timeout)
                failing = {
                    check: why_it_fails(workspace, output)
                    for check in tests.optional_checks or ()
                    for output in failed_checks(workspace, [check]).values()
                }
            passed += map(suite.from_the_root, _adopt(step, suite, failing))
        # One may have passed only for what another left behind.
        return passed if workspace.is_pristine() else []


def _adopt(step: StepContext, suite: Suite, failing: dict[str, str]) -> list[str]:
    """Makes checks of the suite's optional ones, less those that are `failing`, each for the reason given."""
    tests = suite.tests
    adopted = [check for check in tests.optional_checks or () if check not in failing]
    detected = tests.detected.but(failing_checks=tuple(failing), check_errors=failing)
    _change(step, suite, checks=(*tests.checks, *adopted), optional_checks=(), detected=detected)
    return adopted


def _change(step: StepContext, suite: Suite, **changes: object) -> None:
    step.context = step.context.but(settings=with_suite(step.context.settings, suite.name, **changes))


def _passing_by_suite(settings: Settings, base: Baseline) -> dict[str, int]:
    suites = [suite for suite in suites_in_use(settings) if suite.tests.command]
    counts = {suite.name: 0 for suite in suites}
    for id, outcomes in base.outcomes.items():
        if suite := suite_of_test(suites, id):
            counts[suite.name] += outcomes.count("passed")
    return counts
