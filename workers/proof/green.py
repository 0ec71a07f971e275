"""The project's own test command on the change, set up as in a fresh clone."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from orchestrator.core.evidence import NO_RED_KINDS, Baseline, Evidence, compare, has_red, passing, shortfalls, was_red
from orchestrator.core.red_suite import refuse_if_too_red
from orchestrator.core.settings import FILE
from orchestrator.core.suites import remedies_of, suites_in_use
from orchestrator.core.tasklist import TaskKey
from orchestrator.core.text import some
from orchestrator.core.work import Work
from workers.proof.baseline import measured, remember
from workers.proof.canary import companions, find_hosts, try_canaries
from workers.proof.changed_tests import declared_tests, test_changes
from workers.proof.checks import failed_checks, failed_linters
from workers.proof.configuration import with_configuration
from workers.proof.excused import deselectable, run_without, still_fail
from workers.proof.mends import repeat_with_change
from workers.proof.own_tests import own_ids, own_tests, prove_alone, run_alone, with_run_alone
from workers.proof.suite import SuiteRun, fails_beside_the_runner, run_suite
from workers.proof.task_kinds import misfit
from workers.proof.trees import set_up, with_tick
from workers.proof.untested import Reach, is_data
from workers.step.context import StepContext
from workers.workspace.guard import Writes
from workers.workspace.workspace import Workspace, WorkspaceFactory

FLAKY_AT_MOST = 5


@dataclass(frozen=True)
class Green:
    evidence: Evidence
    run: SuiteRun
    checks: dict[str, str] = field(default_factory=dict)
    misfit: bool = False
    """Whether the change was refused because the task's kind does not fit the change."""
    script_was_stopped: bool = False
    """Whether one of the failed `checks` is a linter in the test script."""


@dataclass(frozen=True)
class Queued:
    """What a change is tested on in the merge queue: the tip, and the tasks ahead of it."""

    tip: str
    expected: Baseline
    ticks: Sequence[TaskKey] = ()


def prove(
    step: StepContext,
    factory: WorkspaceFactory,
    work: Work,
    queued: Queued | None = None,
    passed_alone: tuple[str, ...] = (),
    put_off_by: str = "",
) -> Green:
    """Runs the whole suite with the change or, for a step that has put that off, the task's own tests."""
    queued = queued or Queued(factory.base, measured(step, factory))
    clone, base = factory.clone, queued.expected
    before = base.outcomes
    with_tests, tree = (
        step.tree(work.tests, work.recorded, base=factory.base),
        step.tree(*work.patches, base=factory.base),
    )
    changes = test_changes(clone, factory.base, with_tests, before)
    evidence = Evidence(
        tree=step.digest(tree),
        change=step.digest(tree),
        base_tree=step.digest(factory.base),
        tests=work.tests,
        implementation=work.implementation,
        baseline=before,
        green={},
        red=work.red,
        mends=work.mends,
        no_red=work.kind if work.kind in NO_RED_KINDS else None,
        edited=tuple(dict.fromkeys((*changes.edited, *(work.red.edited if work.red else ())))),
        touched=changes.touched,
        offline=base.offline,
        remedies=remedies_of(suites_in_use(step.context.settings)),
        passed_alone=passed_alone,
    )
    if breaches := [
        *_forbidden_changes(factory, "tests", factory.base, with_tests),
        *_forbidden_changes(factory, "code", with_tests, tree),
    ]:
        return Green(evidence.but(breaches=tuple(breaches)), SuiteRun())
    if (
        evidence.no_red
        and not has_red(evidence)
        and (wrong := misfit(clone, work.kind, factory.base, with_tests, tree))
    ):
        return Green(evidence.but(breaches=(wrong,)), SuiteRun(), misfit=True)
    if step.context.mending and not work.mends:
        refuse_if_too_red(before, base.offline)
    evidence = with_configuration(evidence, factory, step.context.base, tree, work)
    declared = declared_tests([*work.removed, *(work.red.renumbered if work.red else ())], before)
    code, ticked = clone.changed(with_tests, tree), with_tick(step, factory, work, queued.tip, queued.ticks)
    if put_off_by:
        return Green(prove_alone(factory, tree, evidence.but(put_off_by=put_off_by), changes, declared), SuiteRun())
    with ticked.workspace() as workspace:
        if (failed := set_up(workspace, tree, afresh=True)) is not None:
            return Green(evidence.but(breaches=(failed.problem,)), failed)
        new_lines = [line for line in step.get(work.tests).decode(errors="replace").split("\n") if line[:1] == "+"]
        excused = deselectable(workspace, before, {*evidence.answerable, *declared}, "\n".join(new_lines))
        run, deselected, evidence = _run(workspace, tree, evidence, declared, excused if base.deselects else [])
        linters = failed_linters(workspace, run)
        checks = linters | failed_checks(workspace)
        found = compare(before, evidence.green, evidence.answerable, declared)
        if not (linters or found.failing) and (rest := fails_beside_the_runner(workspace, run)):
            checks["the rest of the test command"] = rest
        removed = tuple(id for id in declared if len(evidence.green.get(id, ())) < len(before[id]))
        evidence = evidence.but(failed_checks=tuple(checks), removed=() if run.problem else removed)
        if not (run.problem or found.failing):
            evidence = evidence.but(mends=repeat_with_change(workspace, work.mends, evidence.green))
            hosts = find_hosts(factory, tree, passing(evidence.green), changes.modules, code)
            tests = companions(hosts, own_ids(evidence))
            evidence = evidence.but(canary=try_canaries(workspace, tree, [*hosts], tests, changes.spared))
            evidence = _with_reach(evidence, Reach(factory, tree, run.report), changes.modules, code)
            if work.red and work.red.alone and was_red(work.red) and not passed_alone:
                evidence = with_run_alone(evidence, run_alone(workspace, tree, own_tests(factory, tree, changes)))
            if not shortfalls(evidence):
                evidence = evidence.but(excuses_hold=still_fail(workspace, deselected))
        if rewritten := _newly_rewritten(workspace, run):
            evidence = evidence.but(breaches=(f"Running the code rewrote test files: {some(rewritten)}.",))
    if evidence.excuses_hold and not shortfalls(evidence):
        remember(step, factory, tree, base.but(outcomes=evidence.green))
    return Green(evidence, run, checks, script_was_stopped=bool(linters))


def _run(
    workspace: Workspace, tree: str, evidence: Evidence, removed: tuple[str, ...], excused: list[str]
) -> tuple[SuiteRun, list[str], Evidence]:
    """Runs the suite, and once more if a few old tests fail. One that passes in either run is flaky."""
    before, edited = evidence.baseline, evidence.answerable
    run, deselected = run_without(workspace, before, excused)
    outcomes, flaky = run.report.outcomes, []
    suspects = compare(before, outcomes, edited, removed).failing
    if 0 < len(suspects) <= FLAKY_AT_MOST and all(id in before and id not in edited for id in suspects):
        first = outcomes
        run, deselected = (
            (failed, [])
            if (failed := set_up(workspace, tree, afresh=True))
            else run_without(workspace, before, excused)
        )
        again = compare(before, run.report.outcomes, edited).failing
        passed = {id: first[id] for id in again if id in before and id not in (*suspects, *edited) and id in first}
        outcomes = run.report.outcomes | passed
        flaky = [] if run.problem else [*(id for id in suspects if id not in again), *passed]
    found = {
        "green": outcomes,
        "flaky": tuple(flaky),
        "breaches": (run.problem,) if run.problem else (),
        "exit_status": run.status,
        "failed_in_run": tuple(run.report.failures),
    }
    return run, deselected, evidence.but(**found)


def _with_reach(evidence: Evidence, reach: Reach, test_files: tuple[str, ...], code: list[str]) -> Evidence:
    uncollected, known = reach.uncollected(test_files), reach.factory.clone.files(reach.factory.base)
    untested = [
        f"It changes {project}, which the test command does not test. Give it a suite that passes, in {FILE}."
        for project in reach.untested_projects(code)
    ]
    refused = [path for path in uncollected if path not in known and not is_data(path)]
    return evidence.but(
        uncollected=tuple(refused),
        unrun=(*(path for path in uncollected if path not in refused), *reach.uncollected_functions(test_files)),
        breaches=(*evidence.breaches, *untested),
    )


def _newly_rewritten(workspace: Workspace, run: SuiteRun) -> list[str]:
    """The test files that this run rewrote and a run on the base does not. Some suites write into their fixtures."""
    if not run.rewritten:
        return []
    set_up(workspace, workspace.factory.base, afresh=True)
    return sorted(set(run.rewritten) - set(run_suite(workspace, whole=True).rewritten))


def _forbidden_changes(factory: WorkspaceFactory, writes: Writes, old: str, new: str) -> list[str]:
    """The changes that the guard forbids. Patches were filtered when made, but what is judged here is what lands."""
    paths = factory.clone.changed(old, new)
    before, after = factory.clone.read(old, paths), factory.clone.read(new, paths)
    reasons = {path: factory.refusal(writes, path, before.get(path), after.get(path)) for path in paths}
    return [f"{path} may not be changed: {reason}." for path, reason in reasons.items() if reason]
