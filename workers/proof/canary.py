"""The canary: a failing test with a random name, added for one short run. A forged report has no way to know of it."""

import posixpath
import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from orchestrator.core.evidence import CanaryFate, Outcomes
from orchestrator.core.suites import suite_of_test
from workers.ecosystems.detect import suites_of_file
from workers.ecosystems.languages import ecosystem_of
from workers.ecosystems.layout import is_for_a_runner
from workers.ecosystems.locating_tests import is_source, tests_in
from workers.ecosystems.runners import Choice
from workers.proof.own_tests import as_filter
from workers.proof.suite import SuiteRun, run_suite
from workers.proof.trees import set_up
from workers.workspace.workspace import Workspace, WorkspaceFactory

MOST_HOSTS = 10
MOST_TESTS = 100
MOST_OLD_TESTS = 10


@dataclass(frozen=True)
class Canary:
    name: str
    source: str

    def planted_in(self, path: str, content: bytes) -> bytes:
        at = ecosystem.canary_position(content) if (ecosystem := ecosystem_of(path)) else len(content)
        if not ecosystem and self.source.lstrip().startswith("public ") and content.rstrip().endswith(b"}"):
            # A method, as in PHP and C#, belongs in the file's last class.
            at = content.rindex(b"}")
        return content[:at] + self.source.encode() + content[at:]

    def judge(self, outcomes: Outcomes) -> CanaryFate:
        seen = {outcome for id, each in outcomes.items() if self.name in id for outcome in each}
        return "passed" if "passed" in seen else "failed" if seen & {"failed", "error"} else "missing"


def canary_for(path: str, text: str, template: str | None) -> Canary | None:
    """A canary to add to this test file, in the style of its other tests, so that it meets the same fate as they do."""
    if template is None and (ecosystem := ecosystem_of(path)):
        template = ecosystem.canary(path, text)
    name = "".join(secrets.choice("abcdefghijklmnopqrstuvwxyz") for _ in range(12))
    return Canary(name, "\n\n" + template.replace("{name}", name)) if template else None


def companions(hosts: Mapping[str, Sequence[str]], own: Collection[str]) -> list[str]:
    """The tests to run beside the canaries: the task's `own`, and for a host with none, some from all over it."""
    chosen, own = list[str](), set(own)
    for ids in hosts.values():
        chosen += [id for id in ids if id in own] or ids[:: len(ids) // MOST_OLD_TESTS + 1]
    return chosen


def try_canaries(
    workspace: Workspace, tree: str, hosts: Sequence[str], tests: Sequence[str] = (), spared: Sequence[str] = ()
) -> CanaryFate:
    """Runs a canary in each of the files `hosts`, in a workspace that holds `tree`.

    `tests` run beside them, as code may forge results only once it is called. `spared` tests need not."""
    suites = [suite for suite in workspace.suites if suite.tests.command]
    fates = []
    for suite in suites:
        if own := [host for host in hosts if suite in (suites_of_file(suites, host) or suites[:1])]:
            with workspace.only(suite):
                fates.append(_try_in_one_suite(workspace, tree, own, tests, spared))
    worst_first: tuple[CanaryFate, ...] = ("passed", "missing", "failed")
    return next((fate for fate in worst_first if fate in fates), "off")


def _try_in_one_suite(
    workspace: Workspace, tree: str, hosts: Sequence[str], tests: Sequence[str], spared: Sequence[str]
) -> CanaryFate:
    factory, suite = workspace.factory, workspace.suite
    contents = factory.clone.read(tree, hosts)
    made = {host: canary_for(host, contents[host].decode(errors="replace"), suite.tests.canary) for host in hosts}
    if not (canaries := {host: canary for host, canary in made.items() if canary}):
        return "off"
    planted = {host: canary.planted_in(host, contents[host]) for host, canary in canaries.items()}
    names = [canary.name for canary in canaries.values()]
    beside = [id for id in tests if suite_of_test(factory.suites_at(tree), id) == suite][:MOST_TESTS]
    wanted = as_filter([*canaries], beside)
    choice = Choice([*canaries], [*names, *wanted], spared=[id for id in spared if id not in beside], explains=False)
    with workspace.replaced(planted):
        fate = _fate([*canaries.values()], run_suite(workspace, choice))
    if fate != "missing":
        return fate
    # Set-up may be what compiles the tests, and a file may load only after others have.
    return _fate([*canaries.values()], set_up(workspace, factory.clone.edit(tree, planted)) or run_suite(workspace))


def find_hosts(
    factory: WorkspaceFactory, tree: str, running: Sequence[str], own: Sequence[str] = (), changed: Sequence[str] = ()
) -> dict[str, list[str]]:
    """Test files for the canaries, each with its tests among `running`: a helper may look like one and never be loaded.

    They are the task's `own`, where a forger would aim, and for each `changed` file that those do not name, one that
    does. Each suite that holds a changed file gets one, and with no changes, each suite."""
    files = factory.clone.files(tree)
    plain = [path for path in files if factory.guard.is_test(path) and is_source(path) and files[path][0] != "120000"]
    hosts: dict[str, list[str]] = {}
    suites = [suite for suite in factory.suites_at(tree) if suite.tests.command]

    def take(path: str) -> bool:
        text = factory.clone.text(tree, path)
        owners = suites_of_file(suites, path) or suites
        ids = running if len(suites) == 1 else [id for id in running if suite_of_test(suites, id) in owners]
        if is_for_a_runner(path, text) and (tests := tests_in(path, text, ids)):
            hosts[path] = tests
        return path in hosts

    for path in [path for path in own if path in plain][:MOST_HOSTS]:
        take(path)
    for name in dict.fromkeys(posixpath.basename(path).partition(".")[0] for path in changed if is_source(path)):
        if name and len(hosts) < MOST_HOSTS:
            naming = set(factory.clone.grep(tree, name, "-wF"))
            if naming.isdisjoint(hosts):
                any(take(path) for path in plain if path in naming)
    for suite in suites:
        is_changed = any(path.startswith((suite.prefix, *suite.tests.detected.uses)) for path in changed)
        if (is_changed or not changed) and any(suite_of_test(suites, id) == suite for id in running):
            residents = [path for path in plain if suite in suites_of_file(suites, path)]
            if hosts.keys().isdisjoint(residents):
                any(map(take, residents))
    if not hosts and not (running and any(map(take, plain))):
        return {path: [] for path in own[:1] if path in plain}
    return hosts


def _fate(canaries: Sequence[Canary], run: SuiteRun) -> CanaryFate:
    fates = [canary.judge(run.report.outcomes) for canary in canaries]
    return "passed" if "passed" in fates else fates[0]
