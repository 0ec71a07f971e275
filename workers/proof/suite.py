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
from typing import Literal

from workers.ecosystems.languages import RUNNERS, javascript, python
from workers.ecosystems.languages.javascript.package_scripts import Scripts
from workers.ecosystems.languages.python import pytest_options
from workers.ecosystems.locating_tests import holds_tests, is_source
from workers.ecosystems.reports import Report, Unreadable, is_whole_file, plain, read_report
from workers.ecosystems.runners import Choice, KnownRunner, links, runner_of
from workers.files import remove, signature
from workers.proof.python_imports import import_roots
from workers.sandbox import Finished
from workers.workspace.workspace import Workspace

PACKAGE = "package.json"
_REPORT = "report.xml"
EVERY_TEST = Choice()
_NO_TESTS = re.compile(r"No test (files|suite) found|No tests found|matched no packages|Could not find '|no tests ran")
_PYTEST_FOUND_NONE = 5
_SERVICE_FAILED = 69
"""The exit status that services.sh gives."""
# The script may check that the work tree is clean.
_HIDE_THE_EDIT = f"git update-index --assume-unchanged {PACKAGE} 2>/dev/null\n"


@dataclass(frozen=True)
class SuiteRun:
    report: Report = field(default_factory=Report)
    problem: str = ""
    """Why there is no report to go by."""
    output: str = ""
    status: int = 0
    """The command's exit status. Finding no tests where there are none counts as 0."""
    unfinished: bool = False
    cause: Literal["timeout", "no-report"] | None = None
    """The kind of `problem`, where it has a cure of its own."""
    rewritten: tuple[str, ...] = ()
    """Tests and protected files that the set-up, the build or the tests left with other content."""


def run_suite(
    workspace: Workspace,
    choice: Choice = EVERY_TEST,
    whole: bool = False,
    timeout: float | None = None,
    env: Mapping[str, str] = {},
) -> SuiteRun:
    """Runs the test command. A `whole` run's exit status counts; others skip the linters in its script."""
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
        rewritten = sorted(
            path for path in workspace.slot.modified() if guard.is_test(path) or guard.is_protected(path)
        )
    finished = replace(finished, output=finished.output.replace(f"{workspace.root}/", ""))
    try:
        if finished.ended:
            raise Unreadable
        found = read_report(workspace.slot.out / _REPORT, workspace.root)
    except Unreadable as error:
        if _rightly_found_none(workspace, finished, paths):
            return _with_no_tests(workspace, finished, whole)
        run = _without_report("The test command", finished, str(error), timeout)
        has_run = not finished.ended and not (tests.services and finished.status == _SERVICE_FAILED)
        return replace(run, cause="no-report") if has_run else run
    if changed:
        return SuiteRun(problem=f"{changed[0]} was changed while the tests ran.", unfinished=True)
    output = plain(finished.output, 6000)
    # node:test's JUnit leaves out why a file did not load.
    mute = {
        id: replace(each, body=output)
        for id, each in found.failures.items()
        if each.message == "test failed" and is_whole_file(id, each)
    }
    if not found.outcomes and _rightly_found_none(workspace, finished, paths):
        return _with_no_tests(workspace, finished, whole)
    found = replace(found, failures=found.failures | mute)
    return SuiteRun(found, "", output, finished.status, rewritten=tuple(rewritten))


def fails_beside_the_runner(workspace: Workspace, run: SuiteRun) -> str:
    """The output of the test command's other links, if they fail. A failing test keeps them from being run or heard."""
    rest = _run_without_runners(workspace) if run.status and run.report.failures else None
    return f"{plain(rest.output, 4000)}\n[exit status {rest.status}]" if rest and rest.status else ""


def scripts_in(workspace: Workspace) -> Scripts:
    return Scripts(os.fsdecode(workspace.slot.contents([PACKAGE]).get(PACKAGE, b"")))


def runners_in(workspace: Workspace) -> list[KnownRunner]:
    """The known runners that the test command starts."""
    command = workspace.factory.settings.tests.command or ""
    if "{report}" not in command:
        return [runner for _, runner, _ in scripts_in(workspace).runner_calls(command)]
    return [found[0] for link, _ in links(command) if (found := runner_of(link, RUNNERS))]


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
    for language, name in ((javascript, "node_reporter.mjs"), (python, "greenloop_excused.py")):
        (plugins / name).write_bytes(files(language).joinpath(name).read_bytes())
    command, is_script, numbers = pytest_options.to_the_end(tests.command), "{report}" not in tests.command, count()

    def with_options(link: str) -> str:
        if not (found := runner_of(link, RUNNERS, root)):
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
        return workspace.run(_HIDE_THE_EDIT * is_script + with_services(tests.services, command), timeout, env)


def _run_without_runners(workspace: Workspace) -> Finished | None:
    """Runs the test command with `true` in place of each runner. None if no runner is seen, or nothing else is."""
    tests, seen = workspace.factory.settings.tests, list[bool]()
    command, edited = tests.command or "", {}

    def without(link: str) -> str:
        seen.append(bool(runner_of(link, RUNNERS) or pytest_options.CALL.match(link)))
        return " true " if seen[-1] else link

    if "{report}" in command:
        # What only carries the report has nothing to carry now.
        parts = [
            (" true " if "{report}" in (new := without(link)) else new, operator) for link, operator in links(command)
        ]
        command = "".join(link + operator for link, operator in parts)
        has_others = any(link != " true " for link, _ in parts)
    else:
        scripts = scripts_in(workspace)
        edited[PACKAGE] = os.fsencode(scripts.rewritten(command, without, tests_only=False))
        has_others = not all(seen) or bool(scripts.checkers(command))
    if not (any(seen) and has_others):
        return None
    with workspace.as_set_up(), workspace.replaced(edited):
        return workspace.run(_HIDE_THE_EDIT * bool(edited) + with_services(tests.services, command), tests.timeout)


def _with_no_tests(workspace: Workspace, finished: Finished, whole: bool) -> SuiteRun:
    """The result where no tests exist. The runner may then fail, and the rest of the command may not."""
    rest = _run_without_runners(workspace) if whole and finished.status else None
    return SuiteRun(output=plain(rest.output, 6000), status=rest.status) if rest else SuiteRun()


def _python_path(workspace: Workspace, roots: Sequence[Path]) -> dict[str, str]:
    own = workspace.factory.settings.tests.env.get("PYTHONPATH")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [own, *map(str, roots)]))}


def _rightly_found_none(workspace: Workspace, finished: Finished, test_paths: Sequence[str]) -> bool:
    if finished.ended or not (finished.status == _PYTEST_FOUND_NONE or _NO_TESTS.search(finished.output)):
        return False
    contents = workspace.slot.contents(filter(is_source, test_paths))
    return not any(holds_tests(path, content.decode(errors="replace")) for path, content in contents.items())


def _without_report(what: str, finished: Finished, otherwise: str, timeout: float) -> SuiteRun:
    how = {"timeout": f"was ended after {timeout:g} s", "flood": "flooded its output and was ended"}
    problem = f"{what} {how.get(finished.ended or '', otherwise)}."
    output = plain(finished.output, 6000)
    run = SuiteRun(problem=problem, output=output, status=finished.status, unfinished=finished.ended is not None)
    return replace(run, cause="timeout") if finished.ended == "timeout" else run
