"""The step `run-tests`: runs the task's own tests for an agent, or those that it names. It makes no evidence."""

from orchestrator.core.endings import Verdict
from orchestrator.core.evidence import compare
from orchestrator.core.text import some
from workers.ecosystems.locating_tests import is_source, names
from workers.ecosystems.reports import is_whole_file
from workers.ecosystems.runners import Choice
from workers.proof.baseline import baseline
from workers.proof.changed_tests import test_changes
from workers.proof.suite import run_suite
from workers.proof.summary import explain
from workers.proof.trees import set_up, with_list
from workers.step.context import StepContext, verdict


def perform(step: StepContext) -> Verdict:
    factory, work = with_list(step, step.workspaces), step.work
    before, tree = baseline(step, factory), step.tree(*work.patches)
    changes = test_changes(step.clone, factory.base, step.tree(work.tests), before)
    file_part = work.filter.partition("::")[0]
    named = [
        path for path in step.clone.files(tree) if factory.guard.is_test(path) and is_source(path) and file_part in path
    ]
    with factory.workspace() as workspace:
        run = set_up(workspace, tree) or run_suite(workspace, Choice(named[:200] if work.filter else changes.modules))
    if run.problem:
        return verdict("success", f"{run.problem}\n{run.output}")
    unloadable = {id for id, failure in run.report.failures.items() if is_whole_file(id, failure)}
    whole_files = not work.filter or (named and "::" not in work.filter)
    outcomes = {
        id: each
        for id, each in run.report.outcomes.items()
        if whole_files or work.filter in id or names(work.filter, id) or id in unloadable
    }
    found = compare({id: before[id] for id in outcomes.keys() & before.keys()}, outcomes, changes.edited)
    hidden = factory.guard.is_test if step.hides_tests() else None
    parts = [
        f"{found.passed} passed, {len(found.failing)} failed." if outcomes else "No test was found.",
        f"Newly skipped, which is not green: {some(found.newly_skipped)}." if found.newly_skipped else "",
        f"Failing before this task too, and not your concern: {some(found.excused)}." if found.excused else "",
        "Snapshots are recorded again when you finish, so an old one may fail here."
        if work.record and found.failing
        else "",
        explain({id: run.report.failures[id] for id in found.failing}, work.cases, hidden),
    ]
    return verdict("success", "\n\n".join(filter(None, parts)))
