"""Whether the test-maker's tests fail without the change, and for the right reason."""

import re
from dataclasses import dataclass

from orchestrator.core.evidence import Outcomes, Red, compare, some, stem
from workers.proof.account import explain
from workers.proof.changes import TestChanges
from workers.workspace.report import Failure
from workers.workspace.suite import SuiteRun

_CODE_IS_MISSING = re.compile(
    r"ImportError|ModuleNotFoundError|NotImplementedError|AttributeError: (module|type object|<module)"
    r"|Cannot find module|ERR_MODULE_NOT_FOUND|does not provide an export|Failed to (load url|resolve import)"
    r"|undefined: |has no field or method|cannot find (symbol|function|value|type|struct)|unresolved import"
    r"|no method named|error\[E0(425|432|433|599)\]|error TS2(305|307|339)"
)
_BAD_SYNTAX = re.compile(r"\b(Syntax|Indentation|Tab)Error\b(?!: (The requested module|Named export))")


class Rejected(Exception):
    """The tests are at fault, in words for the test-maker."""


@dataclass(frozen=True)
class RedJudge:
    baseline: Outcomes
    changes: TestChanges
    declared: tuple[str, ...]
    patch: str

    def judge(self, run: SuiteRun) -> Red:
        """A run of the whole suite with the tests patch alone. The result may hold no failure."""
        if undeclared := [id for id in self.changes.deleted if id not in self.declared]:
            raise Rejected(_undeclared(undeclared))
        if run.problem:
            if run.unfinished or _BAD_SYNTAX.search(run.output) or not _CODE_IS_MISSING.search(run.output):
                raise Rejected(f"{run.problem}\n{run.output}")
            return Red(tests=self.patch, unloadable=tuple(self.changes.paths), edited=self.changes.edited)
        outcomes, failures = run.report.outcomes, run.report.failures
        found = compare(self.baseline, outcomes, self.changes.edited, self.declared)
        if found.newly_skipped:
            raise Rejected(f"A skipped test proves nothing, and these are skipped: {some(found.newly_skipped)}.")
        own = {*found.added, *self.changes.edited}
        through_data = [id for id in found.failing if id not in own and self.changes.may_affect(id)]
        candidates = {id: failures[id] for id in found.failing if id in own or id in through_data}
        if broken := {id: failure for id, failure in candidates.items() if self._is_broken(failure)}:
            raise Rejected(f"These tests are broken in themselves.\n\n{explain(broken, {}, None)}")
        unloadable = [id for id, failure in candidates.items() if _is_whole_file(id, failure)]
        if not unloadable and found.missing:
            raise Rejected(_undeclared(found.missing))
        # A file that fails to load hides its tests, so that one which already failed there counts as nobody's red.
        failing = [id for id in candidates if id not in unloadable and not self._failed_on_base(id)]
        return Red(
            tests=self.patch,
            failing=tuple(failing),
            unloadable=tuple(unloadable),
            seen=tuple(dict.fromkeys(stem(id) for id in found.added if id not in unloadable)),
            edited=(*self.changes.edited, *(id for id in through_data if id not in unloadable)),
        )

    def strengthen(self, red: Red, run: SuiteRun) -> Red:
        """With the stubs in place, tests that hid behind one load error can each fail by itself."""
        if run.problem:
            return red
        found = compare(self.baseline, run.report.outcomes, self.changes.edited, self.declared)
        own = {*found.added, *self.changes.edited}
        failures = {id: run.report.failures[id] for id in found.failing if id in own}
        if broken := {id: failure for id, failure in failures.items() if self._is_broken(failure)}:
            raise Rejected(
                f"With your stubs in place, these tests are broken in themselves.\n\n{explain(broken, {}, None)}"
            )
        unloadable = [id for id, failure in failures.items() if _is_whole_file(id, failure)]
        if not failures and own:
            raise Rejected(
                "Every test passes with your stubs alone. Stubs must do nothing, and tests must ask for something."
            )
        if not failures:
            raise Rejected("With your stubs in place, the runner finds no added or edited test.")
        failing = [id for id in failures if id not in unloadable and not self._failed_on_base(id)]
        return red.but(
            failing=tuple(dict.fromkeys((*red.failing, *failing))),
            unloadable=tuple(unloadable),
            seen=tuple(dict.fromkeys((*red.seen, *(stem(id) for id in found.added if id not in unloadable)))),
        )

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


def _is_whole_file(id: str, failure: Failure) -> bool:
    return failure.message == "collection failure" or (failure.outcome == "error" and "::" not in id)


def _undeclared(ids: list[str]) -> str:
    return f"These tests ran on the base and are gone: {some(ids, 30)}. Put them back, or list them in `removed`."
