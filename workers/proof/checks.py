"""The projects' lint, type and format checks."""

from collections.abc import Sequence

from orchestrator.core.suites import Suite
from workers.ecosystems.locating_tests import is_source
from workers.ecosystems.reports import plain
from workers.proof.suite import SuiteRun, scripts_in, with_services
from workers.proof.trees import set_up
from workers.workspace.workspace import Workspace, WorkspaceFactory


def failed_checks(workspace: Workspace, checks: Sequence[str] | None = None) -> dict[str, str]:
    """The output of each check that fails, by its command as it is typed at the repository's root.

    They are the `checks` in the workspace's `suite`, or else those of every suite. An optional one that has appeared
    since the run started counts if it `must_pass`."""
    if checks is not None:
        said = {workspace.suite.from_the_root(check): _objection(workspace, check) for check in checks}
        return {check: words for check, words in said.items() if words is not None}
    failed: dict[str, str] = {}
    for suite in workspace.suites:
        with workspace.only(suite):
            failed |= failed_checks(workspace, suite.tests.checks)
            for check in suite.tests.optional_checks or ():
                if (found := failed_checks(workspace, [check])) and must_pass(workspace.factory, suite, check):
                    failed |= found
    return failed


def failed_linters(workspace: Workspace, run: SuiteRun | None = None) -> dict[str, str]:
    """The linters in the test scripts that fail.

    After a whole `run`, only those of a script that failed with no failing test are tried: one may be at fault."""
    failed: dict[str, str] = {}
    for suite in workspace.suites:
        part = run.parts.get(suite.name) if run else None
        if not run or (part and part.status and not (part.report.failures or part.unfinished)):
            with workspace.only(suite):
                failed |= failed_checks(workspace, scripts_in(workspace).checkers(suite.tests.command or ""))
    return failed


def _objection(workspace: Workspace, check: str) -> str | None:
    """What a check says if it fails. One that rewrites a file fails too: what lands would not pass it."""
    before = workspace.slot.modified()
    tests = workspace.suite.tests
    # A test script that hides its runner is a check.
    finished = workspace.run(with_services(tests.services if check.endswith(" test") else (), check), tests.timeout)
    if finished.status or finished.ended:
        return plain(workspace.from_the_root(finished.output), 4000)
    rewritten = sorted(workspace.slot.modified() - before)
    return f"It changed {', '.join(rewritten[:10])}. Run it, and keep what it changes." if rewritten else None


def must_pass(factory: WorkspaceFactory, suite: Suite, check: str) -> bool:
    """Whether an optional check holds for a change: it passes on the base, or the change gives it to a new project."""
    before = next((each for each in factory.suites_at(factory.base) if each.name == suite.name), None)
    if before is None or check not in (before.tests.optional_checks or ()):
        own = filter(suite.holds, factory.clone.files(factory.base))
        return before is None or not any(is_source(path) and factory.guard.is_test(path) for path in own)
    with factory.workspace() as workspace:
        set_up(workspace, factory.base)
        with workspace.only(before):
            if before.tests.build:
                workspace.run(before.tests.build, before.tests.timeout)
            return _objection(workspace, check) is None
