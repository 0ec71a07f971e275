"""Runs the test-maker's tests without the change."""

from orchestrator.core.endings import Verdict
from orchestrator.core.evidence import NO_RED_KINDS, Red, compare, truly_red, was_red
from orchestrator.core.text import one_line, plural
from orchestrator.core.work import Work
from workers.ecosystems.runners import Choice
from workers.proof.baseline import baseline
from workers.proof.changes import declared_tests, test_changes
from workers.proof.red import BadTests, RedJudge
from workers.proof.suite import run_suite
from workers.proof.trees import set_up, with_list
from workers.step.context import StepContext, verdict


def perform(step: StepContext) -> Verdict:
    work = step.work
    try:
        red = see_red(step, work)
    except BadTests as rejected:
        return verdict("error", one_line(str(rejected)), rejection=str(rejected), red=None)
    if was_red(red):
        failed = truly_red(red)
        note = f"{plural(len(failed), 'test')} red." if failed else "Red, but only by a missing import (weak)."
        return verdict("success", note, red=red)
    return verdict("covered" if work.kind == "tests" else "success", f"No red, as the task is {work.kind}.", red=red)


def see_red(step: StepContext, work: Work) -> Red:
    factory = with_list(step, step.workspaces)
    needs_red = work.kind not in NO_RED_KINDS
    if not work.tests and (needs_red or work.kind == "tests"):
        raise BadTests("No test was added or edited.")
    before, tree = baseline(step, factory), step.tree(work.tests)
    changes = test_changes(step.clone, factory.base, tree, before)
    judge = RedJudge(before, changes, declared_tests(work.removed, before), work.tests, bool(work.stubs))
    with factory.workspace() as workspace:
        # The whole suite, as a test that fails by itself may pass after others, and then guards nothing.
        run = set_up(workspace, tree, afresh=True) or run_suite(workspace)
        red = judge.judge(run)
        # The stubs come second: what they break must never count as red.
        if (red.unloadable or red.unimported) and work.stubs:
            failed = set_up(workspace, step.tree(work.tests, work.stubs))
            red = judge.strengthen(red, failed or run_suite(workspace, Choice(changes.modules)))
    if was_red(red):
        return red
    if not (compare(before, run.report.outcomes).added or changes.edited) and (needs_red or work.kind == "tests"):
        raise BadTests(
            "The runner found no added or edited test. Check the names of the file and of its tests, "
            "and where the runner is configured to look (as by `testpaths`)."
        )
    if needs_red:
        raise BadTests("The tests pass already, without any change, so they do not test what the task asks for.")
    return red
