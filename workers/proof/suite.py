"""One run of the tests in a workspace: of each of its suites, with their reports made one."""

import json
import os
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import Literal

from orchestrator.core.evidence import Outcomes
from orchestrator.core.suites import Suite, every_suite, suite_of_test
from workers.ecosystems.detect import suites_of_file
from workers.ecosystems.languages import ECOSYSTEMS, RUNNERS, javascript, python
from workers.ecosystems.languages.javascript.package_scripts import Scripts
from workers.ecosystems.languages.python import pytest_options
from workers.ecosystems.locating_tests import holds_tests, is_source
from workers.ecosystems.reports import Failure, Report, Unreadable, is_whole_file, plain, read_report
from workers.ecosystems.runners import Choice, KnownRunner, links, runner_of
from workers.files import remove, signature
from workers.proof.python_imports import import_roots
from workers.proof.untested import may_be_data
from workers.sandbox import Finished
from workers.workspace.workspace import Workspace

PACKAGE = "package.json"
_REPORT = "report.xml"
EVERY_TEST = Choice()
_NO_TESTS = re.compile(r"No test (files|suite) found|No tests found|matched no packages|Could not find '|no tests ran")
_NO_SUITE = Failure(
    "failed", "collection failure", "No project runs this file: none in its language, with a known runner, holds it."
)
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
    parts: Mapping[str, "SuiteRun"] = field(default_factory=dict)
    """The run of each suite that this is made of, by the suite's name."""


def run_suite(
    workspace: Workspace,
    choice: Choice = EVERY_TEST,
    whole: bool = False,
    timeout: float | None = None,
    env: Mapping[str, str] = {},
) -> SuiteRun:
    """Runs the test command of each suite that has any of the chosen tests. `timeout` is for each.

    A `whole` run's exit status counts; others skip the linters in a script."""
    suites, parts = [suite for suite in workspace.suites if suite.tests.command], {}
    homeless = _without_a_suite(workspace)
    for suite, own in _shared_out(suites, choice, homeless):
        with workspace.only(suite):
            parts[suite.name] = _qualified(workspace, _run_one(workspace, own, whole, timeout, env))
    unrun = {path: _NO_SUITE for path in homeless if path in choice.files or not choice.files}
    rest = SuiteRun(Report(dict.fromkeys(unrun, ("failed",)), unrun), status=1)
    return replace(_merged([*parts.values(), *([rest] if unrun else [])]), parts=parts)


def _shared_out(suites: Sequence[Suite], choice: Choice, homeless: Sequence[str]) -> list[tuple[Suite, Choice]]:
    """The suites to run, each with its part of the choice. A file that is no suite's may be any one's."""
    owners = {path: suites_of_file(suites, path) or suites for path in choice.files if path not in homeless}
    shares = []
    for suite in suites:
        files = [
            path.removeprefix(suite.prefix) for path, each in owners.items() if suite in each and suite.holds(path)
        ]
        # A bare name, such as a canary's, is not an id.
        tests = [suite.local(id) for id in choice.tests if id.isidentifier() or suite_of_test(suites, id) == suite]
        without = [suite.local(id) for id in choice.without if suite_of_test(suites, id) == suite]
        spared = [suite.local(id) for id in choice.spared if suite_of_test(suites, id) == suite]
        if files or not choice.files:
            shares.append((suite, replace(choice, files=files, tests=tests, without=without, spared=spared)))
    return shares


def _without_a_suite(workspace: Workspace) -> list[str]:
    """The new test files for which there is no project yet, as where the task is to create one."""
    factory = workspace.factory
    if not factory.settings.tests.detected.discovers or workspace.is_confined:
        return []
    suites = [*workspace.suites, *(each for each in every_suite(factory.settings) if each.tests.detected.left_out)]
    new = [
        path
        for path in workspace.files.keys() - factory.clone.files(factory.base).keys()
        if factory.guard.is_test(path) and not (may_be_data(path) or factory.in_submodule(path))
        if not suites_of_file(suites, path)
        if any(re.fullmatch(each.test_files, path) for each in ECOSYSTEMS)
    ]
    texts = workspace.slot.contents(sorted(new))
    return [path for path, text in texts.items() if holds_tests(path, text.decode(errors="replace"))]


def _qualified(workspace: Workspace, run: SuiteRun) -> SuiteRun:
    """One suite's run, with its tests and files named as they are in the whole repository."""
    suite, report, named = workspace.suite, run.report, workspace.from_the_root
    if not suite.name:
        return replace(run, output=named(run.output))
    whole = {id for id, failure in report.failures.items() if is_whole_file(id, failure)}
    ids = {id: suite.qualified(id, is_file=id in whole) for id in report.outcomes}
    failures = {ids[id]: replace(each, body=named(each.body)) for id, each in report.failures.items()}
    report = replace(
        report,
        outcomes={ids[id]: each for id, each in report.outcomes.items()},
        failures=failures,
        skips={ids[id]: reason for id, reason in report.skips.items()},
        files=frozenset(suite.prefix + path for path in report.files),
    )
    problem = run.problem and f"In the suite {suite.name}: {run.problem}"
    return replace(run, report=report, output=named(run.output), problem=problem)


def _merged(runs: Sequence[SuiteRun]) -> SuiteRun:
    """Several suites' runs as one. If one has no report to go by, nor has the whole."""
    if broken := [run for run in runs if run.problem]:
        return next((run for run in broken if run.unfinished), broken[0])
    if len(runs) == 1:
        return runs[0]
    outcomes: Outcomes = {}
    for run in runs:
        outcomes |= {id: outcomes.get(id, ()) + each for id, each in run.report.outcomes.items()}
    report = Report(
        outcomes,
        {id: each for run in runs for id, each in run.report.failures.items()},
        {id: each for run in runs for id, each in run.report.skips.items()},
        frozenset(path for run in runs for path in run.report.files),
    )
    failed = [run for run in runs if run.status]
    output = plain("\n".join(run.output for run in failed or runs), 6000)
    rewritten = tuple(sorted({path for run in runs for path in run.rewritten}))
    return SuiteRun(report, "", output, failed[0].status if failed else 0, rewritten=rewritten)


def _run_one(
    workspace: Workspace, choice: Choice, whole: bool, timeout: float | None, env: Mapping[str, str]
) -> SuiteRun:
    suite, tests, guard = workspace.suite, workspace.suite.tests, workspace.factory.guard
    timeout = min(timeout or tests.timeout, tests.timeout)
    with workspace.as_set_up():
        roots = import_roots(workspace)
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
    paths = [path for path in paths if suite in suites_of_file([suite, *workspace.inner_suites()], path)]
    try:
        if finished.ended:
            raise Unreadable
        found = read_report(workspace.slot.out / _REPORT, workspace.folder)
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
    # ava says that it found none only in its report.
    if not found.outcomes and _rightly_found_none(workspace, finished, paths, says_so=bool(runners_in(workspace))):
        return _with_no_tests(workspace, finished, whole)
    left_out = {id for id in choice.spared if set(found.outcomes.get(id, ())) == {"skipped"}}
    outcomes = {id: each for id, each in found.outcomes.items() if id not in left_out}
    found = replace(found, outcomes=outcomes, failures=found.failures | mute)
    return SuiteRun(found, "", output, finished.status, rewritten=tuple(rewritten))


def fails_beside_the_runner(workspace: Workspace, run: SuiteRun) -> str:
    """The output of what fails besides the tests, which a failing test keeps from being run or heard.

    That is another link of a test command, or the command of a suite in which no test fails."""
    said = []
    for suite in workspace.suites if run.report.failures else ():
        if not (part := run.parts.get(suite.name)) or not part.status:
            continue
        with workspace.only(suite):
            rest = _run_without_runners(workspace) if part.report.failures else part
            if rest and rest.status:
                said.append(f"{plain(workspace.from_the_root(rest.output), 4000)}\n[exit status {rest.status}]")
    return "\n".join(said)


def scripts_in(workspace: Workspace) -> Scripts:
    package = workspace.suite.prefix + PACKAGE
    return Scripts(os.fsdecode(workspace.slot.contents([package]).get(package, b"")))


def runners_in(workspace: Workspace) -> list[KnownRunner]:
    """The known runners that the test command of the workspace's `suite` starts."""
    command = workspace.suite.tests.command or ""
    if _is_a_script(command):
        return [runner for _, runner, _ in scripts_in(workspace).runner_calls(command)]
    return [found[0] for link, _ in links(command) if (found := runner_of(link, RUNNERS))]


def with_services(services: Sequence[str], command: str) -> str:
    if not services:
        return command
    starts = "".join(f"start_service {shlex.quote(service)}\n" for service in services)
    return f"{files(__package__).joinpath('services.sh').read_text()}\n{starts}{command}"


def _is_a_script(command: str) -> bool:
    """Whether the command starts a script of package.json, whose runner has yet to be given a reporter."""
    return "{report}" not in command


@dataclass(frozen=True)
class _Command:
    """A test command as it is run, with the package.json that it is to find."""

    line: str
    edited: Mapping[str, bytes] = field(default_factory=dict)

    def run(self, workspace: Workspace, timeout: float, env: Mapping[str, str] = {}) -> Finished:
        line = _HIDE_THE_EDIT * bool(self.edited) + with_services(workspace.suite.tests.services, self.line)
        with workspace.replaced(self.edited):
            return workspace.run(line, timeout, env)


def _with_links_changed(workspace: Workspace, command: str, change: Callable[[str], str], tests_only: bool) -> _Command:
    """The command with `change` made to each of its links, or to those of the scripts that it starts."""
    if not _is_a_script(command):
        return _Command("".join(change(link) + operator for link, operator in links(command)))
    package = scripts_in(workspace).rewritten(command, change, tests_only)
    return _Command(command, {workspace.suite.prefix + PACKAGE: os.fsencode(package)})


def _run_command(
    workspace: Workspace, choice: Choice, whole: bool, roots: list[Path], timeout: float, env: Mapping[str, str]
) -> Finished:
    tests, root, out = workspace.suite.tests, workspace.folder.resolve(), workspace.slot.out
    assert tests.command
    remove(out)
    report = out / _REPORT
    (plugins := out / "plugins").mkdir(parents=True)
    for language, name in ((javascript, "node_reporter.mjs"), (python, "greenloop_excused.py")):
        (plugins / name).write_bytes(files(language).joinpath(name).read_bytes())
    is_script, numbers = _is_a_script(tests.command), count()

    def with_options(link: str) -> str:
        if not is_script:
            link = re.sub(r"""(["']?)\{report\}\1""", lambda _: shlex.quote(str(report)), link)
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

    if is_script:
        report.mkdir()
    command = _with_links_changed(workspace, pytest_options.to_the_end(tests.command), with_options, not whole)
    line, own_options = command.line, tests.env.get("PYTEST_ADDOPTS", "")
    options = [
        *pytest_options.ALWAYS,
        *_pytest_bounds(workspace),
        *pytest_options.chosen(line, choice, root, own_options),
        *pytest_options.deselected(choice),
        *(() if choice.explains else pytest_options.UNEXPLAINED),
    ]
    if choice.without and not runners_in(workspace):
        (plugins / "excused.json").write_text(json.dumps({"ids": choice.without, "root": f"{workspace.folder}/"}))
        options, roots = [*options, "-p", "greenloop_excused"], [*roots, plugins]
    if roots:
        first = shlex.quote(os.pathsep.join(map(str, roots)) + os.pathsep)
        line = re.sub(r"\bPYTHONPATH=", lambda own: own[0] + first, line)
    # A pipe's status would be that of tee.
    line = "set -o pipefail\n" * bool(re.search(r"\|&?\s*tee\b", line)) + line
    env = {**env, "PYTEST_ADDOPTS": f"{own_options} {shlex.join(options)}", **_python_path(workspace, roots)}
    return replace(command, line=line).run(workspace, timeout, env)


def _pytest_bounds(workspace: Workspace) -> list[str]:
    """Options with which pytest counts its ids from the suite's folder, and leaves the suites below it alone."""
    inner = (
        each for each in workspace.inner_suites() if each.tests.detected.language == "Python" and each.tests.command
    )
    own = [f"--rootdir={workspace.folder}"] if workspace.suite.root else []
    return [*own, *(f"--ignore={workspace.root / each.root}" for each in inner)]


def _run_without_runners(workspace: Workspace) -> Finished | None:
    """Runs the test command with `true` in place of each runner. None if no runner is seen, or nothing else is."""
    tests, runners, others = workspace.suite.tests, list[str](), list[str]()

    def without(link: str) -> str:
        is_runner = runner_of(link, RUNNERS) or pytest_options.CALL.match(link)
        # What only carries the report has nothing to carry now.
        if not is_runner and "{report}" not in link:
            others.append(link)
            return link
        runners.extend([link] if is_runner else [])
        return " true "

    command = _with_links_changed(workspace, tests.command or "", without, tests_only=False)
    if not (runners and (others or (command.edited and scripts_in(workspace).checkers(command.line)))):
        return None
    with workspace.as_set_up():
        return command.run(workspace, tests.timeout)


def _with_no_tests(workspace: Workspace, finished: Finished, whole: bool) -> SuiteRun:
    """The result where no tests exist. The runner may then fail, and the rest of the command may not."""
    rest = _run_without_runners(workspace) if whole and finished.status else None
    return SuiteRun(output=plain(rest.output, 6000), status=rest.status) if rest else SuiteRun()


def _python_path(workspace: Workspace, roots: Sequence[Path]) -> dict[str, str]:
    own = workspace.suite.tests.env.get("PYTHONPATH")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [own, *map(str, roots)]))}


def _rightly_found_none(
    workspace: Workspace, finished: Finished, test_paths: Sequence[str], says_so: bool = False
) -> bool:
    if finished.ended or not (says_so or finished.status == _PYTEST_FOUND_NONE or _NO_TESTS.search(finished.output)):
        return False
    contents = workspace.slot.contents(filter(is_source, test_paths))
    return not any(holds_tests(path, content.decode(errors="replace")) for path, content in contents.items())


def _without_report(what: str, finished: Finished, otherwise: str, timeout: float) -> SuiteRun:
    how = {"timeout": f"was ended after {timeout:g} s", "flood": "flooded its output and was ended"}
    problem = f"{what} {how.get(finished.ended or '', otherwise)}."
    output = plain(finished.output, 6000)
    run = SuiteRun(problem=problem, output=output, status=finished.status, unfinished=finished.ended is not None)
    return replace(run, cause="timeout") if finished.ended == "timeout" else run
