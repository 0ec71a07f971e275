"""One run of the project's tests in a workspace."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files

from workers.workspace.files import remove, signature
from workers.workspace.narrowing import PYTEST, narrowed
from workers.workspace.report import Report, Unreadable, is_whole_file, plain, read_report
from workers.workspace.sandbox import Finished
from workers.workspace.testfiles import is_source
from workers.workspace.workspace import Workspace

_PYTEST_OPTIONS = ("--continue-on-collection-errors", "--maxfail=0", "--tb=short", "--color=no")
_NO_TESTS = re.compile("No test files found|matched no packages|Could not find '")
_STOPS_EARLY = re.compile(r" (?:-x|--exitfirst|--maxfail[= ]\d+|(-[qvsl]*)x([qvsl]*))(?= |$)")


@dataclass(frozen=True)
class SuiteRun:
    report: Report = field(default_factory=Report)
    problem: str = ""
    """Why there is no report to go by."""
    output: str = ""
    unfinished: bool = False
    rewritten: tuple[str, ...] = ()
    """Test paths that the build or the tests left with other content."""


def run_suite(workspace: Workspace, only: Sequence[str] = (), timeout: float | None = None) -> SuiteRun:
    """`only` are test files to keep to, where the runner lets us choose."""
    tests = workspace.site.settings.tests
    assert tests.command
    timeout = min(timeout or tests.timeout, tests.timeout)
    if tests.build:
        built = workspace.run(tests.build, timeout)
        if built.status or built.ended:
            return _without_report("The build command", built, "failed", timeout)
    remove(workspace.slot.out)
    report = workspace.slot.out / "report.xml"
    own_options = tests.env.get("PYTEST_ADDOPTS", "")
    command, chosen = narrowed(to_the_end(tests.command), only, workspace.root.resolve(), own_options)
    command = re.sub(r"""(["']?)\{report}\1""", lambda _: shlex.quote(str(report)), command)
    options = shlex.join([*_PYTEST_OPTIONS, *chosen])
    env = {"PYTEST_ADDOPTS": f"{own_options} {options}"}
    # The code under test runs before some tests are loaded, and could rewrite them and put them back.
    paths = list(filter(workspace.site.guard.is_test, workspace.files))
    watched = {path: signature(workspace.root / path) for path in paths if is_source(path)}
    finished = workspace.run(with_services(tests.services, command), timeout, env)
    try:
        if finished.ended:
            raise Unreadable
        found = read_report(report, workspace.root)
    except Unreadable as error:
        if _NO_TESTS.search(finished.output) and not watched and not finished.ended:
            return SuiteRun()
        return _without_report("The test command", finished, str(error), timeout)
    if changed := [path for path, before in watched.items() if signature(workspace.root / path) != before]:
        return SuiteRun(problem=f"{changed[0]} was changed while the tests ran.", unfinished=True)
    rewritten = tuple(sorted(workspace.modified().intersection(paths)))
    output = plain(finished.output.replace(f"{workspace.root}/", ""), 6000)
    # node:test says why a file did not load only in its output.
    mute = {
        id: replace(each, body=output)
        for id, each in found.failures.items()
        if each.message == "test failed" and is_whole_file(id, each)
    }
    return SuiteRun(Report(found.outcomes, found.failures | mute), output=output, rewritten=rewritten)


def to_the_end(command: str) -> str:
    """The command less pytest's options for stopping at a failure, behind which all other tests would be missing."""

    def rest(flag: re.Match[str]) -> str:
        return f" {flag[1]}{flag[2]}" if flag[1] else ""

    return PYTEST.sub(lambda pytest: _STOPS_EARLY.sub(rest, pytest[0]), command)


def with_services(services: Sequence[str], command: str) -> str:
    if not services:
        return command
    starts = "".join(f"start_service {shlex.quote(service)}\n" for service in services)
    return f"{files(__package__).joinpath('services.sh').read_text()}\n{starts}{command}"


def _without_report(what: str, finished: Finished, otherwise: str, timeout: float) -> SuiteRun:
    how = {"timeout": f"was ended after {timeout:g} s", "flood": "flooded its output and was ended"}
    problem = f"{what} {how.get(finished.ended or '', otherwise)}."
    return SuiteRun(problem=problem, output=plain(finished.output, 6000), unfinished=finished.ended is not None)
