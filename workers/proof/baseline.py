"""What the tests do on the base, before any change."""

import re
from collections import Counter
from collections.abc import Collection
from contextlib import suppress

from orchestrator.core.errors import InputError
from orchestrator.core.evidence import Outcomes, passing
from orchestrator.core.settings import FILE
from orchestrator.core.text import one_line
from orchestrator.store import baselines
from orchestrator.store.attempt import patiently
from orchestrator.store.connection import OUTAGES
from orchestrator.store.records import digest
from workers.proof.checks import failed_checks
from workers.proof.planted import find_host, run_with_canary
from workers.step import Step
from workers.workspace.report import Report
from workers.workspace.suite import SuiteRun
from workers.workspace.testfiles import is_source
from workers.workspace.workspace import SetupFailed, Site, Workspace

TOLERATED, TOLERATED_SHARE = 5, 0.05
_SMALL_TALK = re.compile(
    r"^npm (error|ERR!)( \d+)?\s*($|Note that|tarball,|A complete log)|^\[ERROR]\s*($|To see|Re-run|For more|\[Help)"
)
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|tests?\.\w+)$|[._](test|spec)\.|Test\.java$")


def baseline(step: Step, site: Site, afresh: bool = False, passed: Collection[str] = ()) -> Outcomes:
    """Raises InputError for a base on which nothing could be proven. The checks in `passed` have just passed there."""
    key = _key(step, site.base)
    outcomes = None if afresh else patiently(lambda: baselines.load(step.attempt.store, key))
    if outcomes is None:
        outcomes = _measure(site, passed)
        remember(step, site.base, outcomes)
    return outcomes


def remember(step: Step, tree: str, outcomes: Outcomes) -> None:
    """A green run is the next task's baseline, which saves running the suite again."""
    with suppress(*OUTAGES):
        baselines.save(step.attempt.store, _key(step, tree), outcomes)


def _key(step: Step, tree: str) -> str:
    settings = step.context.settings
    return digest(f"{step.clone.url} {step.digest(tree)} {settings.tests!r} {settings.sandbox!r}".encode())


def set_up_base(workspace: Workspace) -> None:
    site = workspace.site
    workspace.check_out(site.base)
    try:
        workspace.set_up()
    except SetupFailed as failed:
        raise InputError(
            f"The set-up command failed: {_last_words(failed.output)} Set [tests] setup in {FILE}; "
            f"it was: {site.settings.tests.setup}"
        ) from None


def _measure(site: Site, passed: Collection[str]) -> Outcomes:
    with site.workspace() as workspace:
        set_up_base(workspace)
        host = _likely_host(site)
        run, canary = run_with_canary(workspace, host)
        if run.problem:
            raise InputError(" ".join(filter(None, [run.problem, _cure(run), _last_words(run.output)])))
        _refuse_a_broken_suite(run.report)
        if canary != "failed" and (surer := find_host(site, site.base, passing(run.report.outcomes))):
            canary = canary if surer == host else run_with_canary(workspace, surer)[1]
            if canary in ("passed", "missing"):
                raise InputError(
                    f"A failing test that was added to {surer} was not reported as failing, so no report could be "
                    f'trusted. Set [tests] canary in {FILE} to a test that your runner would run, or to "" for none.'
                )
        for check in site.settings.tests.checks:
            # A check may stumble over what the tests and the checks before it leave behind.
            if check in passed and workspace.is_pristine():
                continue
            if failed := failed_checks(workspace, [check]):
                raise InputError(
                    f"The check `{check}` fails before any change, so no task could land. {_last_words(failed[check])}"
                )
    return run.report.outcomes


def _likely_host(site: Site) -> str | None:
    """Before any test is known to run, a file's name is all there is to go by."""
    files = site.clone.files(site.base)
    named = (path for path in files if site.guard.is_test(path) and files[path][0] != "120000")
    return next((path for path in named if is_source(path) and _TEST_FILE.search(path)), None)


def _cure(run: SuiteRun) -> str:
    if "ended after" in run.problem:
        return f"Raise [tests] timeout in {FILE}, or mend it."
    if "report" in run.problem and "service did not start" not in run.output:
        return "Make it write JUnit XML to {report}, as in: pytest --junitxml={report}"
    return ""


def _refuse_a_broken_suite(report: Report) -> None:
    every = Counter(outcome for each in report.outcomes.values() for outcome in each)
    failing = every["failed"] + every["error"]
    if failing > TOLERATED and failing > TOLERATED_SHARE * every.total():
        causes = Counter(_cause_of(failure.message, failure.body) for failure in report.failures.values())
        cause, count = causes.most_common(1)[0]
        raise InputError(
            f"{failing} of {every.total()} tests fail before any change, so a green run would prove little. "
            f"The commonest cause ({count}): {cause}. Mend them, or set [tests] setup, services or env in {FILE}."
        )


def _cause_of(message: str, body: str) -> str:
    raised = re.findall(r"(?m)^E\s+([\w.]*(?:Error|Exception|Exit)\b.*)", body)
    return one_line(raised[-1] if raised else (message or body).strip().partition("\n")[0])


def _last_words(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip() and not _SMALL_TALK.search(line)]
    return f"It said: {one_line(' '.join(lines[-4:])[-500:], 500)}" if lines else ""
