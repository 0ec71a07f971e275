"""The step `green`: runs the whole suite with the change, and records the evidence."""

import hashlib
from dataclasses import replace

from orchestrator.core.endings import Verdict
from orchestrator.core.evidence import compare, fails_beside_its_tests, shortfalls, was_red
from orchestrator.core.text import one_line
from workers.ecosystems.locating_tests import is_source
from workers.proof.changed_tests import test_changes
from workers.proof.finalize import finalize
from workers.proof.green import Green, prove
from workers.proof.mutation import check_mutations
from workers.proof.red import BadTests, see_red
from workers.proof.suite import with_services
from workers.proof.summary import explain, proof
from workers.proof.trees import set_up, with_list
from workers.step.context import StepContext, verdict


def perform(step: StepContext) -> Verdict:
    factory, work = with_list(step, step.workspaces), step.work
    work = work.but(recorded=_record(step) if work.record and factory.settings.tests.record else "")
    finalized = finalize(step, work)
    reformatted, work = finalized.work.tests != work.tests, finalized.work
    if reformatted and work.red:
        # The red was of other bytes. The stubs were written for the base, so they still fit.
        try:
            work = work.but(red=see_red(step, work))
        except BadTests as rejected:
            told = f"The pre-commit hook changed the tests. {rejected}"
            return verdict("tests-fail", one_line(told), rejection=told, feedback=[*work.feedback, told], evidence="")
    green = prove(step, factory, work)
    checks = green.checks | finalized.refusals
    green = replace(green, evidence=green.evidence.but(failed_checks=tuple(checks)), checks=checks)
    evidence, objections = green.evidence, shortfalls(green.evidence)
    without, tree = step.tree(work.tests, work.recorded), step.tree(*work.patches)
    if not objections and was_red(evidence.red):
        evidence = check_mutations(
            factory, without, tree, test_changes(step.clone, factory.base, without, {}).modules, evidence
        )
    kept = {
        "evidence": step.put(evidence.model_dump_json().encode()),
        "proof": proof(evidence),
        **{name: getattr(work, name) for name in ("tests", "red", "recorded", "implementation", "message")},
        "reviews": {},
        "unnoticed": evidence.unnoticed,
        "flaky": evidence.flaky,
        "outgrew_its_kind": green.misfit,
        "no_red": "" if was_red(evidence.red) else work.kind,
    }
    if not objections:
        passed = compare(evidence.baseline, evidence.green).passed
        return verdict(
            "success",
            f"Green: {passed} passed." + (f" Flaky: {', '.join(evidence.flaky)}." if evidence.flaky else ""),
            **kept,
        )
    told = _feedback(step, green)
    note = one_line(" ".join(objections), 300)
    if green.misfit and work.outgrew_its_kind:
        # The coder has been told once, and holds that the task needs this code.
        told = f"{objections[0]} It is now of the kind `change`: write tests that fail without that code."
        return verdict("tests-fail", note, kind="change", rejection=told, feedback=[*work.feedback, told], **kept)
    if _is_the_test_makers(step, green, without, tree):
        return verdict("tests-fail", note, rejection=told, feedback=[*work.feedback, told], **kept)
    messages = sorted((id, failure.message) for id, failure in green.run.report.failures.items())
    failures = [*work.failures, hashlib.sha256(repr((objections, messages, green.checks)).encode()).hexdigest()[:16]]
    return verdict("error", note, feedback=[*work.feedback, told], failures=failures, **kept)


def _feedback(step: StepContext, green: Green) -> str:
    evidence, run = green.evidence, green.run
    if green.misfit:
        return f"{evidence.breaches[0]} Take that back, unless the task cannot be done without it."
    failing = compare(evidence.baseline, evidence.green, evidence.edited, evidence.removed).failing
    parts = [
        "The whole suite was run, and is not green. " + " ".join(shortfalls(evidence)),
        explain({id: run.report.failures[id] for id in failing}, step.work.cases, step.workspaces.guard.is_test),
        run.output if run.problem or fails_beside_its_tests(evidence) else "",
        "Give each a name and a place that the runner looks for, or delete it." if evidence.uncollected else "",
        *(f"`{check}` said:\n{output}" for check, output in green.checks.items()),
    ]
    return "\n\n".join(filter(None, parts))


def _is_the_test_makers(step: StepContext, green: Green, without: str, tree: str) -> bool:
    """Whether all that stands against the change lies in its tests, so that the coder could do nothing about it."""
    # A linter in the test script accounts for all that the script then failed to do.
    others = [] if green.script_was_stopped else shortfalls(green.evidence.but(failed_checks=(), uncollected=()))
    return not others and (not green.checks or _blames_only_tests(step, green, without, tree))


def _blames_only_tests(step: StepContext, green: Green, without: str, tree: str) -> bool:
    said = "\n".join(green.checks.values())
    tests, code = step.clone.changed(step.workspaces.base, without), step.clone.changed(without, tree)
    return any(path in said for path in tests) and not any(path in said for path in code)


def _record(step: StepContext) -> str:
    """Records snapshots from the new code, as a patch of their own for the reviewer to read."""
    tests, tree = step.workspaces.settings.tests, step.tree(step.work.tests, step.work.implementation)
    assert tests.record
    with step.workspaces.workspace() as workspace:
        if set_up(workspace, tree) is not None:
            return ""
        command = f"{{ {tests.build}\n}} && {tests.record}" if tests.build else tests.record
        workspace.run(with_services(tests.services, command), tests.timeout)
        recorded = step.clone.tree(tree, workspace.collect("tests")[0])
    files = step.clone.files(recorded)
    data = {path: files.get(path) for path in step.clone.changed(tree, recorded) if not is_source(path)}
    return step.put(step.clone.diff(tree, step.clone.edit(tree, data)))
