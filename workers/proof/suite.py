"""One run of the project's tests in a workspace."""

import json
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files
from itertools import count
from pathlib import Path

from workers.ecosystems import pytest_options
from workers.ecosystems.package_scripts import Scripts
from workers.ecosystems.reports import Report, Unreadable, is_whole_file, plain, read_report
from workers.ecosystems.runners import Choice, KnownRunner, links, runner_of
from workers.ecosystems.test_files import holds_tests, is_source
from workers.files import remove, signature
from workers.proof.import_paths import import_roots
from workers.sandbox import Finished
from workers.workspace.workspace import Workspace

PACKAGE = "package.json"
_REPORT = "report.xml"
EVERY_TEST = Choice()
_NO_TESTS = re.compile(r"No test (files|suite) found|No tests found|matched no packages|Could not find '|no tests ran")
_PYTEST_FOUND_NONE = 5


@dataclass(frozen=True)
class SuiteRun:
    report: Report = field(default_factory=Report)
    problem: str = ""
    """Why there is no report to go by."""
    output: str = ""
    status: int = 0
    """The command's exit status. Finding no tests where there are none counts as 0."""
    unfinished: bool = False
    rewritten: tuple[str, ...] = ()
    """Tests and protected files that the set-up, the build or the tests left with other content."""


def run_suite(
    workspace: Workspace,
    choice: Choice = EVERY_TEST,
    whole: bool = False,
    timeout: float | None = None,
    env: Mapping[str, str] = {},
) -> SuiteRun:
    """A `whole` run is the project's own command, whose exit status counts. Others skip the linters in its script."""
    tests, guard = workspace.factory.settings.tests, workspace.factory.guard
    timeout = min(timeout or tests.timeout, tests.timeout)
    with workspace.as_set_up():
        roots = import_roots(workspace, whole)
        if tests.build:
            built = workspace.run(tests.build, timeout, _python_path(workspace, roots))
            if built.status or built.ended:
                return _without_report("The build command", built, "failed", timeout)
        # The code under test runs before some tests are loaded, and could rewrite them and put them back.
        paths = list(filter(guard.is_test, workspace.files))
        watched = {path: signature(workspace.root / path) for path in paths if is_source(path)}
        finished = _run_command(workspace, choice, whole, roots, timeout, env)
        changed = [path for path, before in watched.items() if signature(workspace.root / path) != before]
        rewritten = sorted(path for path in workspace.modified() if guard.is_test(path) or guard.is_protected(path))
    finished = replace(finished, output=finished.output.replace(f"{workspace.root}/", ""))
    try:
        if finished.ended:
            raise Unreadable
        found = read_report(workspace.slot.out / _REPORT, workspace.root)
    except Unreadable as error:
        if _rightly_found_none(workspace, finished, paths):
            return SuiteRun()
        return _without_report("The test command", finished, str(error), timeout)
    if changed:
        return SuiteRun(problem=f"{changed[0]} was changed while the tests ran.", unfinished=True)
    output = plain(finished.output, 6000)
    # node:test's JUnit leaves out why a file did not load.
    mute = {
        id: replace(each, body=output)
        for id, each in found.failures.items()
        if each.message == "test failed" and is_whole_file(id, each)
    }
    status = 0 if not found.outcomes and _rightly_found_none(workspace, finished, paths) else finished.status
    return SuiteRun(replace(found, failures=found.failures | mute), "", output, status, rewritten=tuple(rewritten))


def scripts_in(workspace: Workspace) -> Scripts:
    return Scripts(os.fsdecode(workspace.contents([PACKAGE]).get(PACKAGE, b"")))


def runners_in(workspace: Workspace) -> list[KnownRunner]:
    """Those that the test command is seen to start."""
    command = workspace.factory.settings.tests.command or ""
    if "{report}" not in command:
        return [runner for _, runner, _ in scripts_in(workspace).runner_calls(command)]
    return [found[0] for link, _ in links(command) if (found := runner_of(link))]


def with_services(services: Sequence[str], command: str) -> str:
    if not services:
        return command
    starts = "".join(f"start_service {shlex.quote(service)}\n" for service in services)
    return f"{files(__package__).joinpath('services.sh').read_text()}\n{starts}{command}"


def _run_command(
    workspace: Workspace, choice: Choice, whole: bool, roots: list[Path], timeout: float, env: Mapping[str, str]
) -> Finished:
    tests, root, out = workspace.factory.settings.tests, workspace.root.resolve(), workspace.slot.out
    assert tests.command
    remove(out)
    report = out / _REPORT
    (plugins := out / "plugins").mkdir(parents=True)
    for name in ("node_reporter.mjs", "greenloop_excused.py"):
        (plugins / name).write_bytes(files(__package__).joinpath("reporters", name).read_bytes())
    command, is_script, numbers = pytest_options.to_the_end(tests.command), "{report}" not in tests.command, count()

    def with_options(link: str) -> str:
        if not (found := runner_of(link, root)):
            return link
        runner, call = found
        if not is_script:
            return runner.spelled(call, runner.choose(call, choice))
        call = call.less(r"--outputFile(\.junit)?[= ]\S+")
        # A script may be started twice.
        file = f"{shlex.quote(str(report))}/{next(numbers)}-$$.xml"
        reporter = runner.report and runner.report(call, file, plugins)
        return runner.spelled(call, reporter, runner.choose(call, choice)) if reporter else link

    edited = {}
    if is_script:
        report.mkdir()
        edited[PACKAGE] = os.fsencode(scripts_in(workspace).rewritten(command, with_options, tests_only=not whole))
    else:
        marked = re.sub(r"""(["']?)\{report\}\1""", lambda _: shlex.quote(str(report)), command)
        command = "".join(with_options(link) + operator for link, operator in links(marked))
    own_options = tests.env.get("PYTEST_ADDOPTS", "")
    options = [*pytest_options.ALWAYS, *pytest_options.chosen(command, choice, root, own_options)]
    if choice.without and not runners_in(workspace):
        (plugins / "excused.json").write_text(json.dumps({"ids": choice.without, "root": f"{workspace.root}/"}))
        options, roots = [*options, "-p", "greenloop_excused"], [*roots, plugins]
    if roots:
        first = shlex.quote(os.pathsep.join(map(str, roots)) + os.pathsep)
        command = re.sub(r"\bPYTHONPATH=", lambda own: own[0] + first, command)
    # A pipe's status would be that of tee.
    command = "set -o pipefail\n" * bool(re.search(r"\|&?\s*tee\b", command)) + command
    env = {**env, "PYTEST_ADDOPTS": f"{own_options} {shlex.join(options)}", **_python_path(workspace, roots)}
    with workspace.replaced(edited):
        return workspace.run(with_services(tests.services, command), timeout, env)


def _python_path(workspace: Workspace, roots: Sequence[Path]) -> dict[str, str]:
    own = workspace.factory.settings.tests.env.get("PYTHONPATH")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [own, *map(str, roots)]))}


def _rightly_found_none(workspace: Workspace, finished: Finished, test_paths: Sequence[str]) -> bool:
    if finished.ended or not (finished.status == _PYTEST_FOUND_NONE or _NO_TESTS.search(finished.output)):
        return False
    contents = workspace.contents(filter(is_source, test_paths))
    return not any(holds_tests(path, content.decode(errors="replace")) for path, content in contents.items())


def _without_report(what: str, finished: Finished, otherwise: str, timeout: float) -> SuiteRun:
    how = {"timeout": f"was ended after {timeout:g} s", "flood": "flooded its output and was ended"}
    problem = f"{what} {how.get(finished.ended or '', otherwise)}."
    output = plain(finished.output, 6000)
    return SuiteRun(problem=problem, output=output, status=finished.status, unfinished=finished.ended is not None)
