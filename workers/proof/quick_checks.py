"""The project's checks as feedback for an agent: only those that end soon. They are no evidence."""

from dataclasses import dataclass, field

from workers.ecosystems.reports import plain
from workers.proof.checks import must_pass
from workers.proof.suite import scripts_in
from workers.workspace.workspace import Workspace

QUICK_SECONDS = 30
_slow: set[tuple[str, str]] = set()
"""The checks that have run out of time on this worker, by repository, so that it waits for each only once."""


@dataclass
class QuickChecks:
    passed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """What each said."""
    slow: list[str] = field(default_factory=list)


def quick_checks(workspace: Workspace) -> QuickChecks:
    """Runs the checks, and the linters in the test script, which a run of some tests leaves out."""
    found = QuickChecks()
    for suite in workspace.suites:
        with workspace.only(suite):
            tests = suite.tests
            for check in dict.fromkeys([*scripts_in(workspace).checkers(tests.command or ""), *tests.checks]):
                _try(workspace, check, found)
            for check in tests.optional_checks or ():
                _try(workspace, check, found)
                if suite.from_the_root(check) in found.failed and not must_pass(workspace.factory, suite, check):
                    del found.failed[suite.from_the_root(check)]
    return found


def _try(workspace: Workspace, command: str, found: QuickChecks) -> None:
    check = workspace.suite.from_the_root(command)
    key, before = (workspace.factory.clone.url, check), workspace.slot.modified()
    finished = None if key in _slow else workspace.run(command, min(QUICK_SECONDS, workspace.suite.tests.timeout))
    if finished is None or finished.ended == "timeout":
        _slow.add(key)
        found.slow.append(check)
    elif finished.status or finished.ended:
        found.failed[check] = plain(workspace.from_the_root(finished.output), 2500)
    elif rewritten := sorted(workspace.slot.modified() - before):
        found.failed[check] = f"It changed {', '.join(rewritten[:10])}. Run it, and keep what it changes."
    else:
        found.passed.append(check)
