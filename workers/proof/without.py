"""Runs the task's tests without the change: by themselves where that is enough, and otherwise in the whole suite."""

from contextlib import suppress
from dataclasses import replace

from orchestrator.core.evidence import NO_RED_KINDS, Red, compare, truly_red, was_red
from orchestrator.core.work import Work
from workers.proof.baseline import baseline
from workers.proof.changes import declared_tests, test_changes
from workers.proof.green import set_up
from workers.proof.red import RedJudge, Rejected
from workers.step import Step
from workers.workspace.narrowing import can_narrow
from workers.workspace.suite import SuiteRun, run_suite
from workers.workspace.workspace import Workspace

FEWEST_SPARED = 100


def see_red(step: Step, work: Work, whole: bool = False) -> Red:
    site = step.site
    needs_red = work.kind not in NO_RED_KINDS
    if not work.tests and (needs_red or work.kind == "tests"):
        raise Rejected("No test was added or edited.")
    before, tree = baseline(step, site), step.tree(work.tests)
    changes = test_changes(step.clone, site.base, tree, before)
    judge = RedJudge(before, changes, declared_tests(work.removed, before), work.tests, bool(work.stubs))
    with site.workspace() as workspace:
        if needs_red and not whole and _may_run_alone(judge, site.settings.tests.command or ""):
            # Only a plain red is taken from this. For anything else, the whole suite decides.
            with suppress(Rejected):
                run = set_up(workspace, tree) or run_suite(workspace, changes.modules)
                ran = {id: before[id] for id in before if id in changes.residents or id in run.report.outcomes}
                if truly_red(red := _judged(step, work, workspace, replace(judge, baseline=ran), run)):
                    return red.but(alone=changes.modules)
        run = set_up(workspace, tree) or run_suite(workspace)
        red = _judged(step, work, workspace, judge, run)
    if was_red(red):
        return red
    if not (compare(before, run.report.outcomes).added or changes.edited) and (needs_red or work.kind == "tests"):
        raise Rejected(
            "The runner found no added or edited test. Check the names of the file and of its tests, "
            "and where the runner is configured to look (as by `testpaths`)."
        )
    if needs_red:
        raise Rejected("The tests pass already, without any change, so they do not test what the task asks for.")
    return red


def _may_run_alone(judge: RedJudge, command: str) -> bool:
    """A changed fixture or helper may bear on any test. And the files run alone twice, which has to cost less."""
    changes = judge.changes
    own = len(changes.residents)
    worthwhile = len(judge.baseline) - own >= max(FEWEST_SPARED, 2 * own)
    return worthwhile and changes.paths == changes.modules and can_narrow(command, changes.modules)


def _judged(step: Step, work: Work, workspace: Workspace, judge: RedJudge, run: SuiteRun) -> Red:
    red = judge.judge(run)
    # The stubs come second: what they break must never count as red.
    if (red.unloadable or red.unimported) and work.stubs:
        stubbed = set_up(workspace, step.tree(work.tests, work.stubs)) or run_suite(workspace, judge.changes.modules)
        return judge.strengthen(red, stubbed)
    return red
