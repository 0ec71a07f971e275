"""A short run with canaries in it, which shows whether a report can be believed."""

import posixpath
from collections.abc import Sequence

from orchestrator.core.evidence import CanaryFate
from workers.proof.sites import set_up
from workers.workspace.canary import Canary, hatch
from workers.workspace.runners import Choice
from workers.workspace.suite import SuiteRun, run_suite
from workers.workspace.testfiles import holds_tests, is_source, tests_in
from workers.workspace.workspace import Site, Workspace

MOST_HOSTS = 10
MOST_TESTS = 100


def try_canaries(workspace: Workspace, tree: str, hosts: Sequence[str], tests: Sequence[str] = ()) -> CanaryFate:
    """The workspace holds `tree`. `tests` run beside the canaries, as code may forge results only once it is called."""
    site = workspace.site
    contents = site.clone.read(tree, hosts)
    hatched = {host: hatch(host, contents[host].decode(errors="replace"), site.settings.tests.canary) for host in hosts}
    if not (canaries := {host: canary for host, canary in hatched.items() if canary}):
        return "off"
    planted = {host: canary.planted_in(host, contents[host]) for host, canary in canaries.items()}
    names = [canary.name for canary in canaries.values()]
    with workspace.replaced(planted):
        fate = _fate([*canaries.values()], run_suite(workspace, Choice([*canaries], [*names, *tests[:MOST_TESTS]])))
    if fate != "missing":
        return fate
    # Set-up may be what compiles the tests, and a file may load only after others have.
    return _fate([*canaries.values()], set_up(workspace, site.clone.edit(tree, planted)) or run_suite(workspace))


def find_hosts(
    site: Site, tree: str, running: Sequence[str], own: Sequence[str] = (), changed: Sequence[str] = ()
) -> dict[str, list[str]]:
    """Test files for the canaries, each with its tests among `running`: a helper may look like one and never be loaded.

    They are the task's `own`, where a forger would aim, and for each `changed` file that those do not name, one that
    does."""
    files = site.clone.files(tree)
    plain = [path for path in files if site.guard.is_test(path) and is_source(path) and files[path][0] != "120000"]
    hosts: dict[str, list[str]] = {}

    def take(path: str) -> bool:
        text = site.clone.text(tree, path)
        if holds_tests(path, text) and (tests := tests_in(path, text, running)):
            hosts[path] = tests
        return path in hosts

    for path in [path for path in own if path in plain][:MOST_HOSTS]:
        take(path)
    for name in dict.fromkeys(posixpath.basename(path).partition(".")[0] for path in changed if is_source(path)):
        if name and len(hosts) < MOST_HOSTS:
            found = site.clone.git.attempt("grep", "-lzwIF", "-e", name, tree).stdout.decode(errors="replace")
            naming = {each.partition(":")[2] for each in found.split("\0")}
            if naming.isdisjoint(hosts):
                any(take(path) for path in plain if path in naming)
    if not hosts and not any(map(take, plain)):
        return {path: [] for path in own[:1] if path in plain}
    return hosts


def _fate(canaries: Sequence[Canary], run: SuiteRun) -> CanaryFate:
    fates = [canary.judge(run.report.outcomes) for canary in canaries]
    return "passed" if "passed" in fates else fates[0]
