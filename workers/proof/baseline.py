"""What the tests do on the base, before any change."""

import re
import time
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from orchestrator.core.errors import InputError
from orchestrator.core.evidence import Baseline, Outcomes, failing, merge_outcomes, passing
from orchestrator.core.red_suite import CURE, is_too_red
from orchestrator.core.settings import FILE
from orchestrator.core.suites import Suite, every_suite
from orchestrator.core.text import one_line, some
from orchestrator.store import baselines, past_tasks
from orchestrator.store.attempt import retry_outages
from orchestrator.store.connection import OUTAGES
from orchestrator.store.records import digest
from workers.ecosystems.detect import suites_of_file
from workers.ecosystems.layout import is_for_a_runner
from workers.ecosystems.locating_tests import is_source, looks_like_a_test
from workers.ecosystems.reports import Report
from workers.proof import excused
from workers.proof.canary import find_hosts, try_canaries
from workers.proof.checks import failed_checks
from workers.proof.diagnostics import cause_in, cure_for, how_to_report, quoted, where_the_output_is
from workers.proof.remedying import Result
from workers.proof.suite import SuiteRun, fails_beside_the_runner, run_suite
from workers.proof.trees import set_up, with_list
from workers.proof.untested import Reach
from workers.sandbox import choose
from workers.step.context import StepContext
from workers.workspace.workspace import SetupFailed, Workspace, WorkspaceFactory

_NO_PART_OF_A_RUN = {"detected", "optional_checks"}
AfterChecks = Callable[[Workspace], None]
"""Gets the workspace as the tests and checks of its `suite` have left it."""
_Measured = tuple[Report, Outcomes, bool, float]
"""A suite's report, its outcomes, whether failing tests can be deselected, and its seconds."""


@dataclass(frozen=True)
class Trials:
    """What the measurements of one base share, as its settings are tried and changed."""

    consider: Callable[[Suite, Result], None] = lambda suite, result: None
    """Gets each suite once it has been run."""
    done: dict[str, _Measured] = field(default_factory=dict)
    """By their settings, the suites that need not be run again for another's sake."""


class BrokenSuites(InputError):
    """Suites in which nothing could be proven, each with the reason."""

    def __init__(self, reasons: Mapping[str, str], setup: SetupFailed | None = None) -> None:
        super().__init__(
            " ".join(f"The suite {name}: {reason}" if name else reason for name, reason in reasons.items())
        )
        self.reasons, self.setup = reasons, setup


def baseline(step: StepContext, factory: WorkspaceFactory) -> Outcomes:
    return measured(step, factory).outcomes


def measured(
    step: StepContext,
    factory: WorkspaceFactory,
    afresh: bool = False,
    passed: Collection[str] = (),
    after_checks: AfterChecks | None = None,
    trials: Trials | None = None,
) -> Baseline:
    """The baseline, from the cache or measured. Raises InputError for a base on which nothing could be proven.

    The checks in `passed` have just passed there. A measurement calls `after_checks` for each suite."""
    if (merge := step.session.work.merge) and factory.base == step.work.base:
        return of_both_sides(step, merge.ours, merge.theirs, merge.common)
    key = _key(step, factory, factory.base)
    found = None if afresh else retry_outages(lambda: baselines.load(step.attempt.store, key))
    if found is None:
        found, seconds = _measure(
            with_list(step, factory), passed, step.context.mending, after_checks, trials or Trials()
        )
        with suppress(*OUTAGES):
            past_tasks.note_suite(step.attempt.store, step.clone.url, seconds)
        remember(step, factory, factory.base, found)
    return found


def of_both_sides(step: StepContext, ours: str, theirs: str, common: str) -> Baseline:
    """The baseline of a merge, which is the three-way merge of its sides' results."""
    first, one, other = (measured(step, step.workspaces_at(commit)) for commit in (common, ours, theirs))
    return other.but(
        outcomes=merge_outcomes(first.outcomes, one.outcomes, other.outcomes),
        offline=tuple(dict.fromkeys((*one.offline, *other.offline))),
        deselects=one.deselects and other.deselects,
    )


def remember(step: StepContext, factory: WorkspaceFactory, tree: str, found: Baseline) -> None:
    """Caches a tree's results. A green run is the next task's baseline, which saves running the suite again."""
    with suppress(*OUTAGES):
        baselines.save(step.attempt.store, _key(step, factory, tree), found)


def _key(step: StepContext, factory: WorkspaceFactory, tree: str) -> str:
    settings, task_list = step.context.settings, with_list(step, factory).task_list
    suites = [
        (each.name, each.root, each.tests.model_dump(exclude=_NO_PART_OF_A_RUN)) for each in factory.suites_at(tree)
    ]
    # `doctor` has the list as its input, so the step's own digest would not leave it out.
    files = step.clone.digest(tree, task_list[0]) if task_list else step.digest(tree)
    parts = (step.clone.folder.name, files, task_list, suites, settings.sandbox, step.context.mending)
    return digest(repr((*parts, choose(settings.sandbox.backend).name)).encode())


def set_up_base(workspace: Workspace) -> None:
    factory = workspace.factory
    try:
        set_up(workspace, factory.base, afresh=True)
    except SetupFailed as failed:
        path = factory.task_list[0] if factory.task_list else ""
        folder = path.partition("/")[0]
        if folder != path and re.search(rf"'{re.escape(folder)}'", failed.output):
            cure = f"It stumbles over the folder of {path}, which each commit would hold. Move the list to tasks.md."
        else:
            cure = cure_for(failed.output, failed.suite) or f"Set {failed.suite.table} setup in {FILE}."
        command = one_line(failed.suite.tests.setup or "", 300)
        said = f"The set-up command failed. {quoted(failed.output)} {cure} The command was `{command}`."
        raise BrokenSuites({failed.suite.name: f"{said} {where_the_output_is(workspace)}"}, failed) from None


def _measure(
    factory: WorkspaceFactory,
    passed: Collection[str],
    mending: bool,
    after_checks: AfterChecks | None,
    trials: Trials,
) -> tuple[Baseline, float]:
    """The baseline, and the seconds that one run of every suite took."""
    found, reports, broken, total = Baseline(outcomes={}), list[Report](), dict[str, str](), 0.0
    with factory.workspace() as workspace:
        set_up_base(workspace)
        for suite in workspace.suites:
            key = repr([suite, *(each.tests.setup for each in workspace.suites if each.holds(suite.prefix))])
            try:
                if key not in trials.done:
                    with workspace.only(suite):
                        trials.done[key] = _measure_one(workspace, passed, mending, after_checks, trials)
                report, outcomes, deselects, seconds = trials.done[key]
            except (BrokenSuites, excused.BrokenByVariable):
                raise
            except InputError as error:
                broken[suite.name] = f"{error} {where_the_output_is(workspace)}".strip()
                continue
            reports.append(report)
            total += seconds
            outcomes = {id: found.outcomes.get(id, ()) + each for id, each in outcomes.items()}
            found = found.but(
                outcomes=found.outcomes | outcomes,
                offline=found.offline + excused.offline(report),
                deselects=found.deselects and deselects,
            )
    if broken:
        raise BrokenSuites(broken)
    detected = (each for each in every_suite(factory.settings) if not each.tests.detected.is_given)
    left_out = {each.name: each.tests.detected.left_out for each in detected}
    if any(left_out.values()) and not passing(found.outcomes):
        # The suites that are left have no tests, so every change would go untested.
        raise BrokenSuites({name: reason for name, reason in left_out.items() if reason})
    if found.offline and not passing(found.outcomes):
        raise InputError(
            f"No test passes without the internet, so a green run would prove nothing: {some(found.offline)}."
        )
    report = Report(found.outcomes, files=frozenset(path for each in reports for path in each.files))
    untested = Reach(factory, factory.base, report).untested_projects(factory.clone.files(factory.base))
    return found.but(untested=tuple(untested)), total


def _measure_one(
    workspace: Workspace,
    passed: Collection[str],
    mending: bool,
    after_checks: AfterChecks | None,
    trials: Trials,
) -> _Measured:
    """Measures the workspace's `suite`."""
    factory, suite = workspace.factory, workspace.suite
    if not workspace.holds(factory.with_list(factory.base)):
        set_up_base(workspace)
    began = time.monotonic()
    run = run_suite(workspace, whole=True)
    seconds = time.monotonic() - began
    trials.consider(suite, Result(frozenset(passing(run.report.outcomes)), _errors_of(run)))
    excused.refuse_what_the_sandbox_broke(workspace, run)
    if run.problem:
        problem = run.problem.removeprefix(f"In the suite {suite.name}: ")
        raise InputError(" ".join(filter(None, [problem, quoted(run.output), _cure(run, suite)])))
    excused.refuse_what_our_variables_broke(workspace, run)
    if mending and run.report.failures:
        outcomes, deselects = run.report.outcomes, True
    else:
        _refuse_a_broken_suite(run.report, suite)
        # Beside other suites, one whose tests all need the internet has them excused, as they would be in one suite.
        is_offline = bool(run.report.failures) and len(excused.offline(run.report)) == len(run.report.failures)
        has_others = any(each.tests.command and each.name != suite.name for each in factory.suites_at(factory.base))
        if suite.tests.command and not (is_offline and has_others):
            _refuse_a_suite_that_proves_nothing(workspace, run)
        outcomes, deselects = _without_the_excused(workspace, run)
    for check in suite.tests.checks:
        # A check may stumble over what the tests and the checks before it leave behind.
        if suite.from_the_root(check) in passed and workspace.is_pristine():
            continue
        for said in failed_checks(workspace, [check]).values():
            raise failing_check(suite, check, said)
    if after_checks:
        after_checks(workspace)
    hosts = [*find_hosts(factory, factory.base, passing(outcomes))]
    if try_canaries(workspace, factory.base, hosts) in ("passed", "missing"):
        raise InputError(
            f"A failing test that was added to {hosts[0]} was not reported as failing, so no report could be "
            f'trusted. Set {suite.table} canary in {FILE} to a test that your runner would run, or to "" for none.'
        )
    return run.report, outcomes, deselects, seconds


def _errors_of(run: SuiteRun) -> str:
    """What a run says of its failures. Of one in which all is well, nothing."""
    report = run.report
    if not (run.problem or report.failures) and (passing(report.outcomes) or not report.outcomes):
        return ""
    failures = (f"{each.message}\n{each.body}" for each in report.failures.values())
    return "\n".join([run.problem, run.output, *islice(dict.fromkeys(failures), 100), *set(report.skips.values())])


def failing_check(suite: Suite, check: str, said: str) -> InputError:
    cure = cure_for(said, suite) or f"Mend it, or move it to {suite.table} optional_checks in {FILE}."
    return InputError(f"The check `{check}` fails before any change, so no task could land. {quoted(said)} {cure}")


def _without_the_excused(workspace: Workspace, run: SuiteRun) -> tuple[Outcomes, bool]:
    """The outcomes, and whether the failing tests can be deselected. Nothing else may fail the command."""
    outcomes, how = run.report.outcomes, "though no test fails"
    if failing(outcomes):
        if ids := excused.deselectable(workspace, outcomes, ()):
            set_up_base(workspace)
            run, how = excused.run_without(workspace, outcomes, ids)[0], f"even without {some(ids, 3)}"
        if rest := fails_beside_the_runner(workspace, run):
            raise InputError(f"The test command fails before any change, even without its tests. {quoted(rest)}")
        if run.problem or run.report.failures:
            return outcomes, not run.problem and run.report.failures.keys().isdisjoint(ids)
    if run.status:
        raise InputError(
            f"The test command exits with status {run.status} before any change, {how}, so no task could land. "
            f"{quoted(run.output)}"
        )
    return run.report.outcomes, True


def _refuse_a_suite_that_proves_nothing(workspace: Workspace, run: SuiteRun) -> None:
    if passing(run.report.outcomes):
        return
    factory, suite = workspace.factory, workspace.suite
    suites = factory.suites_at(factory.base)
    others = tuple(
        each.prefix for each in every_suite(factory.settings) if each.root != suite.root and suite.holds(each.prefix)
    )
    is_alone = len(suites) == 1 and not suite.root and not others
    files = [
        path
        for path in factory.clone.files(factory.base)
        if is_alone or (suite in suites_of_file(suites, path) and not path.startswith(others))
    ]
    likely = (path for path in files if is_source(path) and (factory.guard.is_test(path) or looks_like_a_test(path)))
    existing = next((path for path in likely if is_for_a_runner(path, factory.clone.text(factory.base, path))), None)
    if existing or failing(run.report.outcomes):
        said = "\n".join([*(_cause_of(each.message, each.body) for each in run.report.failures.values()), run.output])
        cure = cure_for(said, suite) or f"Fix them, or set {suite.table} setup or command in {FILE}."
        raise InputError(
            f"No test passes before any change{f', though {existing} has some' if existing else ''}, so a green run "
            f"would prove nothing. {quoted(said)} {cure}"
        )


def _cure(run: SuiteRun, suite: Suite) -> str:
    if run.cause == "timeout":
        return f"Raise {suite.table} timeout in {FILE}, or fix it."
    # A runner that could not start writes no report either.
    if cure := cure_for(run.output, suite):
        return cure
    command = suite.tests.command or ""
    may_be_wrong = "{report}" in command and "command" not in suite.tests.detected.keys
    return how_to_report(command) if run.cause == "no-report" and may_be_wrong else ""


def _refuse_a_broken_suite(report: Report, suite: Suite) -> None:
    every = Counter(outcome for each in report.outcomes.values() for outcome in each)
    failed = every["failed"] + every["error"]
    if is_too_red(report.outcomes, excused.offline(report)):
        causes = Counter(_cause_of(failure.message, failure.body) for failure in report.failures.values())
        cause, count = causes.most_common(1)[0]
        cure = cure_for(cause, suite) or f"Fix them, or set {suite.table} setup, services or env in {FILE}."
        raise InputError(
            f"{failed} of {every.total()} tests fail before any change, so a green run would prove little. "
            f"The commonest cause ({count}): {cause}. {cure} {CURE}"
        )


def _cause_of(message: str, body: str) -> str:
    raised = re.findall(r"(?m)^E\s+([\w.]*(?:Error|Exception|Exit)\b.*|[a-z_][\w.]*\.[A-Z]\w+: .*)", body)
    return one_line(raised[-1]) if raised else cause_in(message or body)
