"""Whether the test-maker's tests fail without the change, and for the right reason."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from orchestrator.core.evidence import (
    NO_RED_KINDS,
    Comparison,
    Outcomes,
    Red,
    compare,
    passing,
    stem,
    truly_red,
    was_red,
)
from orchestrator.core.text import some
from orchestrator.core.work import Work
from workers.ecosystems.languages import ECOSYSTEMS
from workers.ecosystems.locating_tests import names
from workers.ecosystems.reports import Failure, is_whole_file
from workers.proof.baseline import baseline
from workers.proof.changed_tests import TestChanges, declared_tests, test_changes
from workers.proof.own_tests import choose, own_tests, run_alone, within
from workers.proof.suite import SuiteRun, run_suite
from workers.proof.summary import explain
from workers.proof.trees import set_up, with_list
from workers.step.context import StepContext

_CODE_IS_MISSING = re.compile("|".join(each.code_is_missing for each in ECOSYSTEMS))
_IMPORT_FAILED = re.compile(
    r'(failed on setup with ")?(ImportError|ModuleNotFoundError|AttributeError: module )'
    r"|(\w*Error.*?: )?(Cannot find module|Failed to load url)"
)
_BAD_SYNTAX = re.compile(
    r"\b(Syntax|Indentation|Tab)Error\b(?!(:|\s+message:)[\s>|'\"-]+(The requested module|Named export|Export named))"
)


class BadTests(Exception):
    """The tests are at fault, in words for the test-maker."""


@dataclass(frozen=True)
class RedJudge:
    baseline: Outcomes
    changes: TestChanges
    declared: tuple[str, ...]
    patch: str
    has_stubs: bool

    def judge(self, run: SuiteRun) -> Red:
        """Judges a run with the tests patch alone. The result may hold no failure."""
        if undeclared := [id for id in self.changes.deleted if id not in self.declared]:
            raise BadTests(_undeclared(undeclared))
        if run.problem:
            _refuse_unless_code_is_missing(run)
            return Red(
                tests=self.patch,
                unloadable=self.changes.paths,
                edited=self.changes.edited,
                renumbered=tuple(id for id in self.changes.tables if id not in self.declared),
                skipped=self.changes.may_skip,
            )
        outcomes, failures = run.report.outcomes, run.report.failures
        found = compare(self.baseline, outcomes, self.changes.edited, self.declared)
        own = {*found.added, *self.changes.edited}
        # A new test may be skipped here, as one for another platform is, so long as another of the task's runs.
        skipped = [id for id in found.newly_skipped if id not in self.baseline]
        if len(skipped) < len(found.newly_skipped) or (skipped and not (found.failing or own.difference(skipped))):
            raise BadTests(f"A skipped test proves nothing, and these are skipped: {some(found.newly_skipped)}.")
        through_data = [id for id in found.failing if id not in own and self.changes.may_affect(id)]
        candidates = {id: failures[id] for id in found.failing if id in own or id in through_data}
        unloadable = [id for id, failure in candidates.items() if is_whole_file(id, failure)]
        # Whatever keeps a file from loading may be the lack of the new code. The run with the stubs will tell.
        judged = {id: failure for id, failure in candidates.items() if not (self.has_stubs and id in unloadable)}
        self._refuse_broken(judged, "These tests")
        rows_before, rows = Counter(map(stem, self.baseline)), Counter(map(stem, outcomes))
        renumbered = [id for id in found.missing if id not in outcomes and rows[stem(id)] >= rows_before[stem(id)]]
        if unloadable:
            # The rows of a file that did not load can only be counted with the change.
            renumbered += [id for id in found.missing if id in self.changes.tables and not rows[stem(id)]]
            skipped += self.changes.may_skip
        if not unloadable and (gone := [id for id in found.missing if id not in renumbered]):
            raise BadTests(_undeclared(gone))
        # A file that fails to load hides its tests, so that one which already failed there counts as nobody's red.
        failing = [id for id in candidates if id not in unloadable and not self._failed_on_base(id)]
        return Red(
            tests=self.patch,
            failing=tuple(failing),
            unimported=_unimported([id for id in failing if id in own], failures),
            unloadable=tuple(unloadable),
            seen=tuple(self._seen(outcomes, found, unloadable).elements()),
            edited=(*self.changes.edited, *(id for id in through_data if id not in unloadable)),
            renumbered=tuple(renumbered),
            skipped=tuple(skipped),
        )

    def strengthen(self, red: Red, run: SuiteRun) -> Red:
        """Judges a run with the stubs, in which tests that hid behind one load error can each fail by itself."""
        if run.problem:
            _refuse_unless_code_is_missing(run)
            return red
        found = compare(self.baseline, run.report.outcomes, self.changes.edited, self.declared)
        own = {*found.added, *self.changes.edited}
        failures = {id: run.report.failures[id] for id in found.failing if id in own}
        self._refuse_broken(failures, "With your stubs in place, these tests")
        unloadable = [id for id, failure in failures.items() if is_whole_file(id, failure)]
        if not failures and own:
            raise BadTests(
                "Every test passes with your stubs alone. Stubs must do nothing, and tests must ask for something."
            )
        if not failures:
            raise BadTests("With your stubs in place, the runner finds no added or edited test.")
        failing = [id for id in failures if id not in unloadable and not self._failed_on_base(id)]
        return red.but(
            failing=tuple(dict.fromkeys((*red.failing, *failing))),
            # One that the stubs alone make pass has failed for nothing but its import.
            unimported=(
                *(id for id in red.unimported if id not in failing),
                *_unimported([id for id in failing if id not in truly_red(red)], failures),
            ),
            unloadable=tuple(unloadable),
            skipped=(*red.skipped, *(id for id in found.newly_skipped if id not in self.baseline)),
            seen=tuple((Counter(red.seen) | self._seen(run.report.outcomes, found, unloadable)).elements()),
        )

    def _seen(self, outcomes: Outcomes, found: Comparison, unloadable: list[str]) -> Counter[str]:
        new = {stem(id) for id in found.added if id not in unloadable}
        kept = {id: each for id, each in outcomes.items() if stem(id) in new and id not in self.declared}
        # pytest reports a test twice when its teardown fails too.
        return Counter(stem(id) for id, each in kept.items() for _ in range(len(each) - each.count("error") or 1))

    def _refuse_broken(self, failures: dict[str, Failure], which: str) -> None:
        if broken := {id: failure for id, failure in failures.items() if self._is_broken(failure)}:
            raise BadTests(f"{which} are broken in themselves.\n\n{explain(broken, {}, None)}")

    def _failed_on_base(self, id: str) -> bool:
        return id not in self.changes.edited and self.baseline.get(id) in (("failed",), ("error",))

    def _is_broken(self, failure: Failure) -> bool:
        raised = "\n".join(re.findall(r"(?m)^E\s.*", failure.body)) or f"{failure.message}\n{failure.body}"
        if failure.outcome == "error":
            return bool(_BAD_SYNTAX.search(raised)) or not _CODE_IS_MISSING.search(raised)
        frames = re.findall(r"(?m)^(\S+?):\d+:", failure.body)
        in_the_test = not frames or frames[-1] in self.changes.paths
        return in_the_test and bool(
            re.match(r"NameError|UnboundLocalError|ReferenceError", failure.message)
            or (not frames and _BAD_SYNTAX.search(raised))
        )


def see_red(step: StepContext, work: Work, whole: bool = False) -> Red:
    """Runs the task's own tests without the change, or the `whole` suite. Raises BadTests if they will not do."""
    factory = with_list(step, step.workspaces)
    # The tests that a task mends are its red, so it needs no more of them than a refactoring does.
    kind = "refactor" if work.mends else work.kind
    needs_tests = kind not in NO_RED_KINDS or kind == "tests"
    if not work.tests and needs_tests:
        raise BadTests("No test was added or edited.")
    before, tree = baseline(step, factory), step.tree(work.tests)
    changes = test_changes(step.clone, factory.base, tree, before)
    judge = RedJudge(before, changes, declared_tests(work.removed, before), work.tests, bool(work.stubs))
    own = own_tests(factory, tree, changes)
    with factory.workspace() as workspace:

        def attempt(run: SuiteRun, known: Outcomes, spared: Sequence[str] = ()) -> Red:
            red = replace(judge, baseline=known).judge(run)
            # The stubs come second: what they break must never count as red.
            if (red.unloadable or red.unimported) and work.stubs:
                failed = set_up(workspace, step.tree(work.tests, work.stubs))
                red = judge.strengthen(red, failed or run_suite(workspace, choose(factory, changes.modules, spared)))
            return _accepted(red, kind, bool(compare(before, run.report.outcomes).added or changes.edited))

        if not whole and (own.files or not needs_tests):
            run = run_alone(workspace, tree, own) if own.files else SuiteRun()
            known = within(before, run, changes) | _tables(before, run, changes)
            found = compare(known, run.report.outcomes, changes.edited)
            dependent = [
                id for id in (*found.failing, *found.newly_skipped) if id in before and id not in changes.edited
            ]
            try:
                red = attempt(run, known, own.spared)
                return red.but(alone=bool(set(passing(before)) - known.keys()), dependent=tuple(dependent))
            except BadTests:
                # The fault may lie in running them by themselves, or the red in a test that uses a changed helper.
                spared_too_much = own.spared and (run.problem or changes.touched or not found.added)
                if not (dependent or changes.shared_data or spared_too_much) or before.keys() <= known.keys():
                    raise
        return attempt(set_up(workspace, tree, afresh=True) or run_suite(workspace), before)


def _tables(baseline: Outcomes, run: SuiteRun, changes: TestChanges) -> Outcomes:
    """The base's rows of each table that was run or changed, as their ids may have shifted."""
    ran = set(map(stem, run.report.outcomes))
    unloadable = [id for id, failure in run.report.failures.items() if is_whole_file(id, failure)]
    tables = {id for id in changes.tables if not changes.spared or any(names(file, id) for file in unloadable)}
    return {id: each for id, each in baseline.items() if id in tables or (id[-1:] == "]" and stem(id) in ran)}


def _accepted(red: Red, kind: str, found_tests: bool) -> Red:
    needs_red = kind not in NO_RED_KINDS
    if was_red(red):
        return red
    if not found_tests and (needs_red or kind == "tests"):
        raise BadTests(
            "The runner found no added or edited test. Check the names of the file and of its tests, "
            "and where the runner is configured to look (as by `testpaths`)."
        )
    if needs_red:
        raise BadTests("The tests pass already, without any change, so they do not test what the task asks for.")
    return red


def _refuse_unless_code_is_missing(run: SuiteRun) -> None:
    if run.unfinished or _BAD_SYNTAX.search(run.output) or not _CODE_IS_MISSING.search(run.output):
        raise BadTests(f"{run.problem}\n{run.output}")


def _unimported(ids: list[str], failures: dict[str, Failure]) -> tuple[str, ...]:
    return tuple(id for id in ids if _IMPORT_FAILED.match(failures[id].message))


def _undeclared(ids: list[str]) -> str:
    return f"These tests ran on the base and are gone: {some(ids, 30)}. Put them back, or list them in `removed`."
