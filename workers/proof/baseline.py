"""What the tests do on the base, before any change."""

import re
from collections import Counter
from contextlib import suppress

from orchestrator.core.errors import InputError
from orchestrator.core.evidence import Outcomes
from orchestrator.core.settings import FILE
from orchestrator.core.text import one_line
from orchestrator.store import baselines
from orchestrator.store.attempt import patiently
from orchestrator.store.connection import OUTAGES
from orchestrator.store.records import digest
from workers.proof.checks import failed_checks
from workers.step import Step
from workers.workspace.report import Report
from workers.workspace.suite import run_suite
from workers.workspace.workspace import SetupFailed, Site

TOLERATED, TOLERATED_SHARE = 5, 0.05


def baseline(step: Step, site: Site) -> Outcomes:
    """Raises InputError for a base on which nothing could be proven."""
    key = _key(step, site.base)
    outcomes = patiently(lambda: baselines.load(step.attempt.store, key))
    if outcomes is None:
        outcomes = _measure(site)
        remember(step, site.base, outcomes)
    return outcomes


def remember(step: Step, tree: str, outcomes: Outcomes) -> None:
    """A green run is the next task's baseline, which saves running the suite again."""
    with suppress(*OUTAGES):
        baselines.save(step.attempt.store, _key(step, tree), outcomes)


def _key(step: Step, tree: str) -> str:
    settings = step.context.settings
    return digest(f"{step.clone.url} {step.digest(tree)} {settings.tests!r} {settings.sandbox!r}".encode())


def _measure(site: Site) -> Outcomes:
    with site.workspace() as workspace:
        workspace.check_out(site.base)
        try:
            workspace.set_up()
        except SetupFailed as failed:
            raise InputError(
                f"The set-up command failed: {_last_words(failed.output)} Set [tests] setup in {FILE}; "
                f"it was: {site.settings.tests.setup}"
            ) from None
        run = run_suite(workspace)
        if run.problem:
            cure = "Make it write JUnit XML to {report}, as in: pytest --junitxml={report}"
            cure = f"Raise [tests] timeout in {FILE}, or mend it." if run.unfinished else cure
            raise InputError(
                f"{run.problem} {cure if 'build' not in run.problem else ''} {_last_words(run.output)}".strip()
            )
        _refuse_a_broken_suite(run.report)
        for check, output in failed_checks(workspace).items():
            raise InputError(
                f"The check `{check}` fails before any change, so no task could land. {_last_words(output)}"
            )
    return run.report.outcomes


def _refuse_a_broken_suite(report: Report) -> None:
    every = Counter(outcome for each in report.outcomes.values() for outcome in each)
    failing = every["failed"] + every["error"]
    if failing > TOLERATED and failing > TOLERATED_SHARE * every.total():
        causes = Counter(cause_of(failure.message, failure.body) for failure in report.failures.values())
        cause, count = causes.most_common(1)[0]
        raise InputError(
            f"{failing} of {every.total()} tests fail before any change, so a green run would prove little. "
            f"The commonest cause ({count}): {cause}. Mend them, or set [tests] setup, services or env in {FILE}."
        )


def cause_of(message: str, body: str) -> str:
    raised = re.findall(r"(?m)^E\s+([\w.]*(?:Error|Exception|Exit)\b.*)", body)
    return one_line(raised[-1] if raised else (message or body).strip().partition("\n")[0])


def _last_words(output: str) -> str:
    lines = [line for line in output.splitlines() if line.strip()]
    return f"It said: {one_line(' '.join(lines[-4:])[-500:], 500)}" if lines else ""
