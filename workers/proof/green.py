"""The whole suite with the change, in a clean workspace."""

from dataclasses import dataclass, field

from orchestrator.core.evidence import NO_RED_KINDS, Evidence, compare, passing, shortfalls
from orchestrator.core.text import some
from orchestrator.core.work import Work
from workers.proof.baseline import baseline, remember
from workers.proof.changes import declared_tests, test_changes
from workers.proof.checks import failed_checks
from workers.proof.planted import find_host, run_with_canary
from workers.step import Step
from workers.workspace.guard import Writes
from workers.workspace.manifests import is_manifest
from workers.workspace.suite import SuiteRun, run_suite
from workers.workspace.workspace import SetupFailed, Site, Workspace

FLAKY_AT_MOST = 5


@dataclass(frozen=True)
class Green:
    evidence: Evidence
    run: SuiteRun
    checks: dict[str, str] = field(default_factory=dict)


def prove(step: Step, site: Site, work: Work) -> Green:
    clone, before = site.clone, baseline(step, site)
    with_tests, tree = step.tree(work.tests, work.recorded, base=site.base), step.tree(*work.patches, base=site.base)
    changes = test_changes(clone, site.base, with_tests, before)
    evidence = Evidence(
        tree=step.digest(tree),
        change=step.digest(tree),
        base_tree=step.digest(site.base),
        tests=work.tests,
        implementation=work.implementation,
        baseline=before,
        green={},
        red=work.red,
        no_red=work.kind if work.kind in NO_RED_KINDS else None,
        edited=tuple(dict.fromkeys((*changes.edited, *(work.red.edited if work.red else ())))),
        touched=changes.touched,
    )
    if breaches := [*_trespasses(site, "tests", site.base, with_tests), *_trespasses(site, "code", with_tests, tree)]:
        return Green(evidence.but(breaches=tuple(breaches)), SuiteRun())
    declared = declared_tests([*work.removed, *(work.red.renumbered if work.red else ())], before)
    with site.workspace() as workspace:
        if (failed := set_up(workspace, tree)) is not None:
            return Green(evidence.but(breaches=(failed.problem,)), failed)
        new = (*work.red.seen, *work.red.unloadable) if work.red else ()
        host = find_host(site, tree, [*passing(before), *new], changes.modules)
        run, evidence = _run(workspace, host, evidence)
        suspects = compare(before, evidence.green, evidence.edited, declared).failing
        if 0 < len(suspects) <= FLAKY_AT_MOST and all(id in before and id not in evidence.edited for id in suspects):
            run, evidence = _run_again(workspace, tree, host, evidence, suspects)
        checks = failed_checks(workspace)
        if rewritten := _newly_rewritten(workspace, run):
            evidence = evidence.but(breaches=(f"Running the code rewrote test files: {some(rewritten)}.",))
    removed = tuple(id for id in declared if len(evidence.green.get(id, ())) < len(before[id]))
    evidence = evidence.but(failed_checks=tuple(checks), removed=() if run.problem else removed)
    if not shortfalls(evidence):
        remember(step, tree, evidence.green)
    return Green(evidence, run, checks)


def set_up(workspace: Workspace, tree: str) -> SuiteRun | None:
    """Checks the tree out. A set-up that fails is the change's fault only if it changed a manifest."""
    workspace.check_out(tree)
    try:
        workspace.set_up()
    except SetupFailed as failed:
        if not any(map(is_manifest, workspace.site.clone.changed(workspace.site.base, tree))):
            raise
        return SuiteRun(
            problem="The project's set-up fails with the changed manifest.",
            output=failed.output[-4000:],
            unfinished=True,
        )
    return None


def _run(workspace: Workspace, host: str | None, evidence: Evidence) -> tuple[SuiteRun, Evidence]:
    run, canary = run_with_canary(workspace, host)
    return run, evidence.but(green=run.report.outcomes, canary=canary, breaches=(run.problem,) if run.problem else ())


def _run_again(
    workspace: Workspace, tree: str, host: str | None, first: Evidence, suspects: list[str]
) -> tuple[SuiteRun, Evidence]:
    """An old test is flaky if it passes in one run of two. The task's own tests get no such leniency."""
    workspace.check_out(tree)
    workspace.set_up()
    run, second = _run(workspace, host, first)
    again = compare(first.baseline, second.green, first.edited).failing
    passed_before = {
        id: first.green[id]
        for id in again
        if id in first.baseline and id not in (*suspects, *first.edited) and id in first.green
    }
    flaky = () if run.problem else (*(id for id in suspects if id not in again), *passed_before)
    canary = second.canary if first.canary == "failed" else first.canary
    return run, second.but(green=second.green | passed_before, flaky=flaky, canary=canary)


def _newly_rewritten(workspace: Workspace, run: SuiteRun) -> list[str]:
    """Some suites write into their own fixtures. That is no fault of the change if they did so on the base."""
    if not run.rewritten:
        return []
    set_up(workspace, workspace.site.base)
    return sorted(set(run.rewritten) - set(run_suite(workspace).rewritten))


def _trespasses(site: Site, writes: Writes, old: str, new: str) -> list[str]:
    """Patches were filtered when they were made. They are judged again here, as what is judged here is what lands."""
    paths = site.clone.changed(old, new)
    before, after = site.clone.read(old, paths), site.clone.read(new, paths)
    reasons = {path: site.refusal(writes, path, before.get(path), after.get(path)) for path in paths}
    return [f"{path} may not be changed: {reason}." for path, reason in reasons.items() if reason]
