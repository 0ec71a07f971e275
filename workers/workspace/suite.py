"""One run of the project's tests in a workspace."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.resources import files

from workers.workspace.files import remove, signature
from workers.workspace.report import Report, Unreadable, plain, read_report
from workers.workspace.sandbox import Finished
from workers.workspace.testfiles import is_source
from workers.workspace.workspace import Workspace

_PYTEST_OPTIONS = ("--continue-on-collection-errors", "--maxfail=0", "--tb=short", "--color=no")
_STOPS_EARLY = re.compile(r"(pytest\b[^;&|]*?) (-x|--exitfirst|--maxfail[= ]\d+)(?= |$)")


@dataclass(frozen=True)
class SuiteRun:
    report: Report = field(default_factory=Report)
    problem: str = ""
    """Why there is no report to go by."""
    output: str = ""
    unfinished: bool = False


def run_suite(workspace: Workspace, only: Sequence[str] = (), timeout: float | None = None) -> SuiteRun:
    """`only` are test files to keep to, where the runner lets us choose."""
    tests = workspace.site.settings.tests
    assert tests.command
    timeout = min(timeout or tests.timeout, tests.timeout)
    watched = _watch(workspace)
    if tests.build:
        built = workspace.run(tests.build, timeout)
        if built.status or built.ended:
            return _without_report("The build command", built, "failed", timeout)
    remove(workspace.slot.out)
    report = workspace.slot.out / "report.xml"
    command = _STOPS_EARLY.sub(
        r"\1", re.sub(r"""(["']?)\{report}\1""", lambda _: shlex.quote(str(report)), tests.command)
    )
    options = shlex.join([*_PYTEST_OPTIONS, *(f"./{path}" for path in only if path.endswith(".py"))])
    env = {"PYTEST_ADDOPTS": f"{tests.env.get('PYTEST_ADDOPTS', '')} {options}"}
    finished = workspace.run(with_services(tests.services, command), timeout, env)
    try:
        if finished.ended:
            raise Unreadable
        found = read_report(report)
    except Unreadable as error:
        return _without_report("The test command", finished, str(error), timeout)
    if changed := [path for path, before in watched.items() if signature(workspace.root / path) != before]:
        return SuiteRun(problem=f"{changed[0]} was changed while the tests ran.", unfinished=True)
    return SuiteRun(found, output=plain(finished.output, 6000))


def with_services(services: Sequence[str], command: str) -> str:
    if not services:
        return command
    starts = "".join(f"start_service {shlex.quote(service)}\n" for service in services)
    return f"{files(__package__).joinpath('services.sh').read_text()}\n{starts}{command}"


def _watch(workspace: Workspace) -> dict[str, int]:
    """The code under test runs before some tests are loaded, and could rewrite them."""
    guard = workspace.site.guard
    paths = [path for path in workspace.files if is_source(path) and guard.is_test(path)]
    return {path: signature(workspace.root / path) for path in paths}


def _without_report(what: str, finished: Finished, otherwise: str, timeout: float) -> SuiteRun:
    how = {"timeout": f"was ended after {timeout:g} s", "flood": "flooded its output and was ended"}
    problem = f"{what} {how.get(finished.ended or '', otherwise)}."
    return SuiteRun(problem=problem, output=plain(finished.output, 6000), unfinished=finished.ended is not None)
