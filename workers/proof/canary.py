"""The canary: a failing test with a random name, added for one short run. A forged report has no way to know of it."""

import posixpath
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.core.evidence import CanaryFate, Outcomes
from workers.ecosystems.languages import ecosystem_of
from workers.ecosystems.locating_tests import holds_tests, is_source, tests_in
from workers.ecosystems.runners import Choice
from workers.proof.suite import SuiteRun, run_suite
from workers.proof.trees import set_up
from workers.workspace.workspace import Workspace, WorkspaceFactory

MOST_HOSTS = 10
MOST_TESTS = 100


@dataclass(frozen=True)
class Canary:
    name: str
    source: str

    def planted_in(self, path: str, content: bytes) -> bytes:
        at = ecosystem.canary_position(content) if (ecosystem := ecosystem_of(path)) else len(content)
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


def try_canaries(workspace: Workspace, tree: str, hosts: Sequence[str], tests: Sequence[str] = ()) -> CanaryFate:
    """Runs a canary in each of the files `hosts`, in a workspace that holds `tree`.

    `tests` run beside them, as code may forge results only once it is called."""
    factory = workspace.factory
    contents = factory.clone.read(tree, hosts)
    made = {
        host: canary_for(host, contents[host].decode(errors="replace"), factory.settings.tests.canary) for host in hosts
    }
    if not (canaries := {host: canary for host, canary in made.items() if canary}):
        return "off"
    planted = {host: canary.planted_in(host, contents[host]) for host, canary in canaries.items()}
    names = [canary.name for canary in canaries.values()]
    with workspace.replaced(planted):
        fate = _fate([*canaries.values()], run_suite(workspace, Choice([*canaries], [*names, *tests[:MOST_TESTS]])))
    if fate != "missing":
        return fate
    # Set-up may be what compiles the tests, and a file may load only after others have.
    return _fate([*canaries.values()], set_up(workspace, factory.clone.edit(tree, planted)) or run_suite(workspace))


def find_hosts(
    factory: WorkspaceFactory, tree: str, running: Sequence[str], own: Sequence[str] = (), changed: Sequence[str] = ()
) -> dict[str, list[str]]:
    """Test files for the canaries, each with its tests among `running`: a helper may look like one and never be loaded.

    They are the task's `own`, where a forger would aim, and for each `changed` file that those do not name, one that
    does."""
    files = factory.clone.files(tree)
    plain = [path for path in files if factory.guard.is_test(path) and is_source(path) and files[path][0] != "120000"]
    hosts: dict[str, list[str]] = {}

    def take(path: str) -> bool:
        text = factory.clone.text(tree, path)
        if holds_tests(path, text) and (tests := tests_in(path, text, running)):
            hosts[path] = tests
        return path in hosts

    for path in [path for path in own if path in plain][:MOST_HOSTS]:
        take(path)
    for name in dict.fromkeys(posixpath.basename(path).partition(".")[0] for path in changed if is_source(path)):
        if name and len(hosts) < MOST_HOSTS:
            found = factory.clone.git.attempt("grep", "-lzwIF", "-e", name, tree).stdout.decode(errors="replace")
            naming = {each.partition(":")[2] for each in found.split("\0")}
            if naming.isdisjoint(hosts):
                any(take(path) for path in plain if path in naming)
    if not hosts and not any(map(take, plain)):
        return {path: [] for path in own[:1] if path in plain}
    return hosts


def _fate(canaries: Sequence[Canary], run: SuiteRun) -> CanaryFate:
    fates = [canary.judge(run.report.outcomes) for canary in canaries]
    return "passed" if "passed" in fates else fates[0]
