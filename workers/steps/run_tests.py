"""The step `run-tests`: runs the task's own tests for an agent, or those that it names, and the quick checks.

It makes no evidence. Its output `failed` says that the agent has something to mend.
"""

from orchestrator.core.endings import Verdict
from orchestrator.core.evidence import NO_RED_KINDS, compare
from orchestrator.core.text import some
from workers.ecosystems.locating_tests import is_source, names, own_name
from workers.ecosystems.reports import is_whole_file
from workers.ecosystems.runners import Choice
from workers.proof.baseline import baseline
from workers.proof.changed_tests import test_changes
from workers.proof.mends import files_of
from workers.proof.quick_checks import QuickChecks, quick_checks
from workers.proof.suite import SuiteRun, run_suite
from workers.proof.summary import explain
from workers.proof.trees import set_up, with_list
from workers.step.context import StepContext, verdict

_NOT_FOUND = "No test was found."
_NO_TESTS = "This task has no tests of its own. The whole suite is run before it lands; a `filter` runs some of it now."


def perform(step: StepContext) -> Verdict:
    factory, work = with_list(step, step.workspaces), step.work
    before, tree = baseline(step, factory), step.tree(*work.patches)
    changes = test_changes(step.clone, factory.base, step.tree(work.tests), before)
    file_part = work.filter.partition("::")[0]
    named = [
        path for path in step.clone.files(tree) if factory.guard.is_test(path) and is_source(path) and file_part in path
    ]
    has_tests, writes_tests = (
        bool(work.filter or work.mends or work.tests or work.kind not in NO_RED_KINDS),
        step.definition.written == "tests",
    )
    with factory.workspace() as workspace:
        if (run := set_up(workspace, tree)) is None:
            choice = Choice(named[:200] if work.filter else [*changes.modules, *files_of(factory, work.mends)])
            run = run_suite(workspace, choice) if has_tests else SuiteRun()
        if run.problem:
            return verdict("success", f"{run.problem}\n{run.output}", failed=True)
        checks = quick_checks(workspace)
    unloadable = {id for id, failure in run.report.failures.items() if is_whole_file(id, failure)}
    whole_files = not work.filter or (named and "::" not in work.filter)
    outcomes = {
        id: each
        for id, each in run.report.outcomes.items()
        if whole_files or work.filter in id or names(work.filter, id) or id in unloadable
    }
    found = compare(
        {id: before[id] for id in outcomes.keys() & before.keys()}, outcomes, (*changes.edited, *work.mends)
    )
    hidden = factory.guard.is_test if step.hides_tests() else None
    tests, code = changes.paths, step.clone.changed(step.tree(work.tests, work.recorded), tree)
    # What a check says of the other agent's files alone, this one cannot mend.
    own, other = (tests, code) if writes_tests else (code, tests)
    others = [
        check
        for check, said in checks.failed.items()
        if not any(path in said for path in own) and any(path in said for path in other)
    ]
    skipped = [id for id in found.newly_skipped if id in before or own_name(id) not in changes.may_skip]
    parts = [
        f"{found.passed} passed, {len(found.failing)} failed." if outcomes else _NOT_FOUND if has_tests else _NO_TESTS,
        _in_words(checks, others),
        f"Newly skipped, which is not green: {some(skipped)}." if skipped else "",
        f"Failing before this task too, and not your concern: {some(found.excused)}." if found.excused else "",
        "Snapshots are recorded again when you finish, so an old one may fail here."
        if work.record and found.failing
        else "",
        explain({id: run.report.failures[id] for id in found.failing}, work.cases, hidden),
    ]
    failed = skipped or len(others) < len(checks.failed) or (found.failing and not writes_tests)
    return verdict("success", "\n\n".join(filter(None, parts)), failed=bool(failed))


def _in_words(checks: QuickChecks, others: list[str]) -> str:
    """`others` are the checks that fail only in files which the agent may not change."""
    lines = [
        f"The check `{check}` fails{', in files that are not yours to mend' * (check in others)}:\n{said}"
        for check, said in checks.failed.items()
    ]
    if checks.passed:
        lines.append(f"Checks that pass: {some(checks.passed, 20)}.")
    if checks.slow:
        lines.append(f"Too slow to run now, and run before the change lands: {some(checks.slow, 20)}.")
    return "\n".join(lines)
