"""A run of the whole suite with a canary in it."""

from collections.abc import Sequence
from dataclasses import replace

from orchestrator.core.evidence import CanaryFate
from workers.workspace.canary import hatch
from workers.workspace.suite import SuiteRun, run_suite
from workers.workspace.testfiles import holds_tests, is_source, tests_in
from workers.workspace.workspace import Site, Workspace


def run_with_canary(workspace: Workspace, host: str | None) -> tuple[SuiteRun, CanaryFate]:
    text = (workspace.root / host).read_text(errors="replace") if host else ""
    if not host or not (canary := hatch(host, text, workspace.site.settings.tests.canary)):
        return run_suite(workspace), "off"
    with workspace.replaced(host, canary.planted_in(host, (workspace.root / host).read_bytes())):
        run = run_suite(workspace)
    return replace(run, report=canary.removed_from(run.report)), canary.judge(run.report.outcomes)


def find_host(site: Site, tree: str, running: Sequence[str], own: Sequence[str] = ()) -> str | None:
    """A file that holds one of the tests in `running`, since a helper may look like a test file and never be loaded.

    The task's `own` files come first, as that is where a forger would aim."""
    files = site.clone.files(tree)
    others = (path for path in files if site.guard.is_test(path) and is_source(path))
    plain = [path for path in (*own, *others) if files[path][0] != "120000"]
    for path in plain:
        text = site.clone.text(tree, path)
        if holds_tests(path, text) and tests_in(path, text, running):
            return path
    return next((path for path in plain if path in own), None)
