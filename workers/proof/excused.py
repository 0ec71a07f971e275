"""Excused tests, which failed on the base and so block no task: which may be excused, and how they are deselected."""

import re
from collections.abc import Collection
from dataclasses import replace

from orchestrator.core.errors import InputError
from orchestrator.core.evidence import Outcomes, failing, passing
from orchestrator.core.settings import FILE
from orchestrator.core.suites import Suite, suite_of_test
from orchestrator.core.text import some
from workers.ecosystems.locating_tests import is_source
from workers.ecosystems.reports import Report
from workers.ecosystems.runners import Choice, KnownRunner, title
from workers.proof.suite import SuiteRun, run_suite, runners_in
from workers.sandbox import choose
from workers.sandbox.diagnosis import needs_the_internet, obstacle
from workers.workspace.workspace import Workspace

_OUR_VARIABLES = {
    "CI": r"""["']CI["']|env\.CI([^_[:alnum:]]|$)|isCI|is-ci|ci-info|std-env""",
    "PYTHONDONTWRITEBYTECODE": r"__pycache__|cache_from_source|dont_write_bytecode",
}
"""The variables that the user's own shell does not set, each with the signs that a project cares."""


def offline(report: Report) -> tuple[str, ...]:
    return tuple(id for id, each in report.failures.items() if needs_the_internet(f"{each.message}\n{each.body}"))


def refuse_what_the_sandbox_broke(workspace: Workspace, run: SuiteRun) -> None:
    """Raises InputError if the sandbox made a test fail or skip itself. Such a test guards the user's code."""
    sandbox, report = choose(workspace.factory.settings.sandbox.backend).name, run.report
    errors = {id: f"{each.message}\n{each.body}" for id, each in report.failures.items()} | report.skips
    causes = {id: cause for id, error in errors.items() if (cause := obstacle(sandbox, error))}
    # The error of a server's thread, or of a child process, is only in the output.
    unexplained = report.failures or run.problem
    if not causes and unexplained and not offline(report) and (cause := obstacle(sandbox, run.output)):
        causes = dict.fromkeys(report.failures or ["the test command"], cause)
    if causes:
        raise InputError(
            f"The sandbox ({sandbox}) keeps these from passing, so a change that broke them would go unseen: "
            f"{some(causes, 5)}. {next(iter(causes.values()))}"
        )


class BrokenByVariable(InputError):
    """Tests that pass only without a variable that greenloop sets."""

    def __init__(self, name: str, tests: list[str], suite: Suite) -> None:
        super().__init__(
            f"These tests do not pass because greenloop sets {name}: {some(tests, 5)}. "
            f'Set {suite.table} env.{name} = "" in {FILE}, and it is left unset.'
        )
        self.name, self.suite = name, suite


def refuse_what_our_variables_broke(workspace: Workspace, run: SuiteRun) -> None:
    """Raises BrokenByVariable if a test that fails or is skipped here passes without one of our variables."""
    factory = workspace.factory
    suspects = [id for id, each in run.report.outcomes.items() if "passed" not in each]
    for name, sign in _OUR_VARIABLES.items():
        if not suspects or name in workspace.suite.tests.env:
            continue
        if not any(map(is_source, factory.clone.grep(factory.base, sign, "-E"))):
            continue
        without = passing(run_suite(workspace, env={name: ""}).report.outcomes)
        cured = set(without).intersection(suspects)
        # A flaky test passes with the variable as well, sooner or later.
        if cured.intersection(run.report.failures):
            cured -= set(passing(run_suite(workspace).report.outcomes))
        if cured:
            raise BrokenByVariable(name, sorted(cured), workspace.suite)


def deselectable(workspace: Workspace, baseline: Outcomes, own: Collection[str], new_text: str = "") -> list[str]:
    """The excused tests, which are the base's failures less the task's `own`. It is empty unless all can be deselected.

    pytest is given exact ids. The others go by title, which no other test may share, nor one that is in `new_text`."""
    excused = [id for id in failing(baseline) if id not in own]
    if any("passed" in baseline[id] for id in excused):
        return []
    for suite, ids, runners in _by_suite(workspace, excused):
        outcomes = {
            suite.local(id): each for id, each in baseline.items() if suite_of_test(workspace.suites, id) == suite
        }
        if runners and not _have_titles_of_their_own([*map(suite.local, ids)], outcomes, new_text):
            return []
    return excused


def _by_suite(workspace: Workspace, ids: Collection[str]) -> list[tuple[Suite, list[str], list[KnownRunner]]]:
    """Each suite that has any of these tests, with those and its runners."""
    found = []
    for suite in workspace.suites:
        if own := [id for id in ids if suite_of_test(workspace.suites, id) == suite]:
            with workspace.only(suite):
                found.append((suite, own, runners_in(workspace)))
    return found


def _have_titles_of_their_own(excused: list[str], baseline: Outcomes, new_text: str) -> bool:
    others = {_words(title(id)) for id in baseline.keys() - set(excused)}
    parents = {name.partition("/")[0] for name in others}
    for id in excused:
        name = _words(title(id))
        is_new = re.search(rf"(?i)(?<!\w){re.escape(re.split(' > |::', id)[-1])}(?!\w)", new_text)
        if baseline[id] == ("error",) or name in others or name.partition("/")[0] in parents - others or is_new:
            return False
    return True


def run_without(workspace: Workspace, baseline: Outcomes, excused: Collection[str]) -> tuple[SuiteRun, list[str]]:
    """A whole run, in whose report the deselected tests stand as they did on the base. Also gives the ids of those."""
    run = run_suite(workspace, Choice(without=[*excused]), whole=True)
    shares = [] if run.problem else _by_suite(workspace, excused)
    omitted = {id for _, ids, runners in shares if any(runner.omits for runner in runners) for id in ids}
    now = {id: run.report.outcomes.get(id, ()) for id in excused}
    kept = {id: baseline[id] for id, each in now.items() if (id in omitted and not each) or set(each) == {"skipped"}}
    return replace(run, report=replace(run.report, outcomes=run.report.outcomes | kept)), [*kept]


def still_fail(workspace: Workspace, deselected: Collection[str]) -> bool:
    """Whether the tests that did not run may be taken to fail on this tree too. Under pytest they did run."""
    for suite, ids, runners in _by_suite(workspace, deselected):
        files = {id.partition("::")[0] for id in ids} & workspace.files.keys()
        with workspace.only(suite):
            if runners and not {*ids} <= {*failing(run_suite(workspace, Choice([*files], ids)).report.outcomes)}:
                return False
    return True


def _words(title: str) -> str:
    return title.replace(" > ", " ").casefold()
