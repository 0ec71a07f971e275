"""The step `green`: tests the change, and records the evidence.

It runs the whole suite, unless other tasks may land first. It then runs the task's own tests, and leaves the whole
suite to the merge queue, which knows the tree that will land.
"""

from dataclasses import replace

from orchestrator.core.endings import Verdict
from orchestrator.core.evidence import (
    Evidence,
    compare,
    fails_beside_its_tests,
    has_red,
    shortfalls,
    skipped_here,
    was_red,
)
from orchestrator.core.suites import overall
from orchestrator.core.text import some
from orchestrator.core.work import Work
from workers.ecosystems.locating_tests import is_source
from workers.proof.changed_tests import test_changes
from workers.proof.feedback import evidence_output, not_green, tests_rejected
from workers.proof.finalize import finalize
from workers.proof.green import Green, prove
from workers.proof.mutation import check_mutations
from workers.proof.own_tests import own_tests
from workers.proof.red import BadTests, see_red
from workers.proof.red_in_suite import with_red_in_suite
from workers.proof.suite import with_services
from workers.proof.trees import set_up, with_list
from workers.step.context import StepContext, verdict
from workers.workspace.workspace import WorkspaceFactory


def perform(step: StepContext) -> Verdict:
    factory, work = with_list(step, step.workspaces), step.work
    work = work.but(
        base=factory.base, recorded=_record(step) if work.record and overall(factory.settings).record else ""
    )
    finalized = finalize(step, work)
    reformatted, work = finalized.work.tests != work.tests, finalized.work
    if reformatted and work.red:
        # The red was of other bytes. The stubs were written for the base, so they still fit.
        try:
            work = work.but(red=see_red(step, work))
        except BadTests as rejected:
            return tests_rejected(work, f"The pre-commit hook changed the tests. {rejected}")
    green = _test(step, factory, work, may_put_off=not (finalized.refusals or work.mends or work.merge))
    try:
        green = with_red_in_suite(step, work, green)
    except BadTests as rejected:
        return tests_rejected(work, str(rejected))
    work = work.but(red=green.evidence.red)
    checks = green.checks | finalized.refusals
    green = replace(green, evidence=green.evidence.but(failed_checks=tuple(checks)), checks=checks)
    evidence, objections = green.evidence, shortfalls(green.evidence)
    if not objections and was_red(evidence.red):
        without, tree = step.tree(work.tests, work.recorded), step.tree(*work.patches)
        own = own_tests(factory, without, test_changes(step.clone, factory.base, without, evidence.baseline))
        evidence = check_mutations(factory, without, tree, own, evidence)
    kept = {
        **evidence_output(step, evidence),
        **{name: getattr(work, name) for name in ("base", "tests", "red", "recorded", "implementation", "message")},
        "reviews": {},
        "outgrew_its_kind": green.misfit,
        "no_red": "" if has_red(evidence) or work.merge or work.is_drop else work.kind,
    }
    if objections:
        return not_green(step, work, green, kept)
    passed = compare(evidence.baseline, evidence.green).passed
    if evidence.put_off_by:
        return verdict("success", f"Its own tests: {passed} passed. The whole suite runs as it lands.", **kept)
    flaky = f" Flaky: {', '.join(evidence.flaky)}." if evidence.flaky else ""
    skipped = f" New, and skipped here: {some(ids)}." if (ids := skipped_here(evidence)) else ""
    return verdict("success", f"Green: {passed} passed.{flaky}{skipped}", **kept)


def _test(step: StepContext, factory: WorkspaceFactory, work: Work, may_put_off: bool) -> Green:
    """Tries the task's own tests if they will do. Only the whole suite ever refuses a change for its results."""
    is_queued = step.context.side_by_side and step.spec.workflow.lands
    # Where the task's own files are all that there is, or the runner cannot choose, nothing would be saved.
    if may_put_off and is_queued and (work.red is None or work.red.alone) and not _broke_the_suite(step):
        alone = prove(step, factory, work, put_off_by=step.name)
        if not shortfalls(alone.evidence):
            return alone
    return prove(step, factory, work)


def _broke_the_suite(step: StepContext) -> bool:
    """True if the task's last change failed in a way that its own tests would not show."""
    if not step.work.evidence:
        return False
    last = Evidence.model_validate_json(step.get(step.work.evidence))
    found = compare(last.baseline, last.green, last.answerable, last.removed)
    broken = [id for id in (*found.failing, *found.newly_skipped) if id in last.baseline and id not in last.edited]
    return bool(broken or found.missing or last.breaches or fails_beside_its_tests(last))


def _record(step: StepContext) -> str:
    """Records snapshots from the new code, as a patch of their own for the reviewer to read."""
    tree = step.tree(step.work.tests, step.work.implementation)
    changed = step.clone.changed(step.workspaces.base, tree)
    with step.workspaces.workspace() as workspace:
        if set_up(workspace, tree) is not None:
            return ""
        for suite in workspace.suites:
            tests = suite.tests
            if tests.record and any(path.startswith((suite.prefix, *tests.detected.uses)) for path in changed):
                command = f"{{ {tests.build}\n}} && {tests.record}" if tests.build else tests.record
                with workspace.only(suite):
                    workspace.run(with_services(tests.services, command), tests.timeout)
        recorded = step.clone.tree(tree, workspace.collect("tests")[0])
    files = step.clone.files(recorded)
    data = {path: files.get(path) for path in step.clone.changed(tree, recorded) if not is_source(path)}
    return step.put(step.clone.diff(tree, step.clone.edit(tree, data)))
