"""The project's lint, type and format checks."""

from collections.abc import Sequence

from workers.ecosystems.reports import plain
from workers.workspace.workspace import Workspace


def failed_checks(workspace: Workspace, checks: Sequence[str] | None = None) -> dict[str, str]:
    """The output of each check that fails. One that rewrites a file fails too: what lands would not pass it."""
    failed, tests = {}, workspace.factory.settings.tests
    for check in tests.checks if checks is None else checks:
        before = workspace.slot.modified()
        finished = workspace.run(check, tests.timeout)
        if finished.status or finished.ended:
            failed[check] = plain(finished.output, 4000)
        elif rewritten := sorted(workspace.slot.modified() - before):
            failed[check] = f"It changed {', '.join(rewritten[:10])}. Run it, and keep what it changes."
    return failed
