"""The evidence that a change is proven by tests, and `may_land`, which alone judges it."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Literal

from orchestrator.core.frozen import Frozen
from orchestrator.core.text import plural, some

Outcome = Literal["passed", "failed", "error", "skipped"]
Outcomes = dict[str, tuple[Outcome, ...]]
"""Each test id, with the outcome of every test that bears it: ids are not unique."""

CanaryFate = Literal["failed", "passed", "missing", "off"]

MADE_BY_GIT = ("revert", "merge")
"""The kinds of change that no planner chooses."""
NO_RED_KINDS = ("docs", "config", "refactor", "tests", "assets", *MADE_BY_GIT)


class Baseline(Frozen):
    """The results of the test suite before a change."""

    outcomes: Outcomes
    offline: tuple[str, ...] = ()
    """The tests that fail because they need the internet."""
    deselects: bool = True
    """False if the runner was told to leave the failing tests out, and did not."""
    untested: tuple[str, ...] = ()
    """Other projects in the repository, which the test command does not test."""


class Red(Frozen):
    """The results of the task's tests without the change."""

    tests: str
    """The digest of the tests patch that was run."""
    failing: tuple[str, ...] = ()
    """The added or edited tests that failed individually."""
    unimported: tuple[str, ...] = ()
    """The tests in `failing` that failed only on a missing import, which is weak evidence."""
    unloadable: tuple[str, ...] = ()
    """The test files that failed to load without the new code, which is weak evidence."""
    seen: tuple[str, ...] = ()
    """The new tests that the runner found, without their parameters, and each as often as it ran."""
    edited: tuple[str, ...] = ()
    renumbered: tuple[str, ...] = ()
    """Ids that an edit to a table of parameters took away, or may have. The table must end up no shorter."""
    skipped: tuple[str, ...] = ()
    """The new tests that are skipped here whatever the code does: ids, or for a file that did not load, own names."""
    alone: bool = False
    """True if they were run by themselves. They are then red only if they also pass by themselves with the change."""
    dependent: tuple[str, ...] = ()
    """Old tests that ran beside them and failed, as a test does that needs another file's to have run first."""


class Mend(Frozen):
    """How a test that the task must mend fared: in repeated runs on the base, and then with the change."""

    runs: int
    failures: int
    passes: int = 0
    """How often it has passed in a row with the change."""
    failed_again: bool = False

    @property
    def is_flaky(self) -> bool:
        return self.failures < self.runs

    @property
    def passes_needed(self) -> int:
        """The passes in a row that the unmended test would get less than one time in 100, by Laplace's rule."""
        return math.ceil(math.log(0.01) / math.log((self.runs - self.failures + 1) / (self.runs + 2)))


class Evidence(Frozen):
    """The record of one change's test runs: on the base, without the change (red), and with it (green)."""

    tree: str
    """The tree that `green` ran on, less the task list."""
    change: str
    """The tree that was reviewed. It is `tree`, unless the branch moved and the change was tested again on its tip."""
    base_tree: str
    tests: str
    implementation: str
    """The digests of the two patches; empty for no patch."""
    baseline: Outcomes
    green: Outcomes
    red: Red | None = None
    mends: dict[str, Mend] = {}
    no_red: str | None = None
    edited: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    """Tests of the base that the test-maker declared as removed or renamed."""
    touched: tuple[str, ...] = ()
    """Test files of the base that were changed or deleted."""
    exit_status: int = 0
    """The exit status of the test command."""
    failed_in_run: tuple[str, ...] = ()
    """The tests that failed in the green run.

    If they fail on the base too, or are flaky, they explain its exit status.
    """
    offline: tuple[str, ...] = ()
    remedies: tuple[str, ...] = ()
    """What greenloop has added to the detected settings, for the tests to pass on the base."""
    uncollected: tuple[str, ...] = ()
    """New test files that the runner never collected."""
    unrun: tuple[str, ...] = ()
    """Changed test files of the base that the runner does not collect."""
    configured: tuple[str, ...] = ()
    """The configuration of runners and checkers that the plan opened, and the change edits."""
    loosened: tuple[str, ...] = ()
    """In words, each gate of the base that the change makes easier to pass."""
    canary: CanaryFate = "off"
    failed_checks: tuple[str, ...] = ()
    breaches: tuple[str, ...] = ()
    """Anything else that makes the run worthless: no report, a time-out, a protected file changed."""
    flaky: tuple[str, ...] = ()
    unnoticed: tuple[str, ...] = ()
    """The parts of the implementation that mutation testing could undo without any test failing."""
    untried_hunks: int = 0
    """How many parts mutation testing had no time to try."""
    passed_alone: tuple[str, ...] = ()
    """The task's tests that passed with the change when they were run by themselves, without their parameters."""
    put_off_by: str = ""
    """The `green` step that left the whole suite to the merge queue. All results are then of the task's tests alone."""
    excuses_hold: bool = True
    """False if a test that was deselected as excused passes with the change, so that `green` is no baseline."""

    @property
    def answerable(self) -> tuple[str, ...]:
        """The tests of the base that must pass, whatever they did there."""
        return (*self.edited, *self.mends)


class Review(Frozen):
    """A reviewer's verdict on one change, which `change` identifies."""

    verdict: Literal["PASS", "FAIL"]
    feedback: str = ""
    summary: str = ""
    """What the reviewer has to tell the person, if it said that beside its feedback."""
    overruled: str = ""
    """Why a PASS did not count."""
    change: str
    consents: tuple[str, ...] = ()
    """What the reviewer was told that a PASS agrees to."""
    allowed: tuple[str, ...] = ()
    """The loosened gates that a person, and not the reviewer, has allowed."""


@dataclass(frozen=True)
class Comparison:
    """A test run, compared with the baseline. `excused` are the tests that fail in both."""

    added: list[str]
    failing: list[str]
    missing: list[str]
    newly_skipped: list[str]
    excused: list[str]
    passed: int
    skipped: int


@dataclass(frozen=True)
class Judgement:
    """The result of `may_land`. It is true if there are no objections."""

    objections: tuple[str, ...]

    def __bool__(self) -> bool:
        return not self.objections


def may_land(evidence: Evidence, tree: str, reviews: Mapping[str, Review], reviewers: Iterable[str]) -> Judgement:
    """Whether `tree` has earned its tick. Each of `reviewers` must have passed this very change."""
    objections = shortfalls(evidence)
    if evidence.put_off_by:
        objections.append("The whole suite has not been run on this change.")
    if tree != evidence.tree:
        objections.append("The tests ran on another tree than the one to be committed.")
    consented: set[str] = set()
    for reviewer in reviewers:
        review = reviews.get(reviewer)
        if review is None or review.change != evidence.change:
            objections.append(f"The step {reviewer} has not seen this change.")
        elif review.verdict != "PASS":
            objections.append(f"The step {reviewer} said FAIL.")
        else:
            consented.update(review.consents)
    if lacking := [each for each in consents(evidence) if each not in consented]:
        objections.append(f"No reviewer agreed to this: {some(lacking)}.")
    allowed = {each for review in reviews.values() for each in review.allowed}
    if lacking := [each for each in evidence.loosened if each not in allowed]:
        objections.append(f"No person allowed it to loosen this: {some(lacking)}.")
    return Judgement(tuple(objections))


def shortfalls(evidence: Evidence) -> list[str]:
    """The objections to a change that its evidence alone raises, before any review."""
    objections = list(evidence.breaches)
    if evidence.tree == evidence.base_tree:
        objections.append("Nothing has changed.")
    objections += [f"The check `{check}` fails." for check in evidence.failed_checks]
    if evidence.breaches:
        return objections
    found = compare(evidence.baseline, evidence.green, evidence.answerable, evidence.removed)
    by_themselves = skipped_here(evidence)
    skipped = [id for id in found.newly_skipped if id not in by_themselves]
    for problem, ids in (("Failing", found.failing), ("Missing", found.missing), ("Skipped", skipped)):
        if ids:
            objections.append(f"{problem}: {some(ids)}.")
    if fails_beside_its_tests(evidence):
        objections.append(f"The test command exits with status {evidence.exit_status}, though no test fails.")
    if evidence.uncollected:
        objections.append(f"The runner never collects these new test files: {some(evidence.uncollected)}.")
    objections += [*against_red(evidence, found), *_against_mends(evidence, found)]
    if evidence.canary in ("passed", "missing"):
        how = "is reported as passing" if evidence.canary == "passed" else "is not reported as failing"
        objections.append(f"A planted test that must fail {how}, so the report cannot be trusted.")
    return objections


def fails_beside_its_tests(evidence: Evidence) -> bool:
    """Whether the test command failed for a cause that its report does not show, such as a coverage floor."""
    return evidence.exit_status != 0 and not evidence.failed_in_run


def skipped_here(evidence: Evidence) -> list[str]:
    """The task's new tests that skip themselves on this machine, as one for another platform does."""
    if not (red := evidence.red) or not red.skipped:
        return []
    endings = tuple(separator + name for name in red.skipped for separator in ("::", " > "))
    return [
        id
        for id, each in evidence.green.items()
        if "skipped" in each and id not in evidence.baseline and id not in red.failing
        if id in red.skipped or stem(id).endswith(endings)
    ]


def consents(evidence: Evidence) -> list[str]:
    """The things that a change does which only a reviewer can allow.

    A stored `Review` is matched by these very texts, so rewording one makes tasks under way need a new review.
    """
    return [
        *([f"no test was seen to fail, as the task is {evidence.no_red}"] if not has_red(evidence) else []),
        *(f"the test {id} is removed or renamed" for id in evidence.removed),
        *(f"the test {id} is edited" for id in dict.fromkeys(map(stem, evidence.edited))),
        *(f"the new test {id} is skipped here, and proves nothing" for id in skipped_here(evidence)),
        *(f"existing lines of {path} are changed" for path in evidence.touched),
        *(f"{path} is changed, and the test command does not run it" for path in evidence.unrun),
        *(f"the configuration of a runner or checker is changed in {path}" for path in evidence.configured),
        *(f"a gate is loosened, which a person must then allow too: {each}" for each in evidence.loosened),
    ]


def compare(baseline: Outcomes, run: Outcomes, edited: Iterable[str] = (), removed: Iterable[str] = ()) -> Comparison:
    """Compares a test run with the baseline. Ids are counted, so one passing test cannot stand in for two of one id."""
    edited, removed = set(edited), set(removed)
    added, failing, missing, newly_skipped, excused = [], [], [], [], []
    for id in baseline | run:
        was, now = baseline.get(id, ()), run.get(id, ())
        if was == now == ("passed",):
            continue
        # An edited test answers for itself, whatever it did on the base.
        allowed = 0 if id in edited else _bad(was)
        if len(now) > len(was):
            added.append(id)
        if _bad(now) > allowed:
            failing.append(id)
        elif now.count("skipped") > was.count("skipped"):
            newly_skipped.append(id)
        elif id not in removed and (now.count("passed") < was.count("passed") or _vanished(was, now)):
            missing.append(id)
        elif _bad(now):
            excused.append(id)
    counts = Counter(chain.from_iterable(run.values()))
    return Comparison(added, failing, missing, newly_skipped, excused, counts["passed"], counts["skipped"])


def passing(outcomes: Outcomes) -> list[str]:
    return [id for id, each in outcomes.items() if "passed" in each]


def failing(outcomes: Outcomes) -> list[str]:
    return [id for id, each in outcomes.items() if _bad(each)]


def stem(id: str) -> str:
    """A test's id without its parameters, which may depend on the code."""
    # A file's name may hold brackets too, as `[slug].test.js` does.
    at = id.find("[", id.find("::") + 1)
    return id if at < 0 else id[:at]


def against_red(evidence: Evidence, found: Comparison) -> list[str]:
    """The objections that come of comparing the run with the change and the run without it."""
    red, green = evidence.red or Red(tests=""), evidence.green
    # These bring back or bring together tests that have had their red.
    if evidence.no_red in MADE_BY_GIT:
        return []
    if red.tests != evidence.tests:
        return ["These tests have not been run without the change."]
    objections = []
    stems = {*red.seen, *map(stem, red.failing)}
    own = {id: each for id, each in green.items() if stem(id) in stems}
    if lost := Counter(red.seen) - Counter(stem(id) for id, each in own.items() for _ in each):
        objections.append(f"New tests are missing: {some(lost)}.")
    if shortened := _shortened(evidence, red):
        objections.append(f"Missing, as their table has fewer rows: {some(shortened)}.")
    # The base may have skipped it too, but a test that was red has to pass.
    if dodged := [id for id in red.failing if "skipped" in green.get(id, ()) and id not in found.newly_skipped]:
        objections.append(f"Skipped: {some(dodged)}.")
    own_passed = {stem(id) for id in (*found.added, *evidence.edited) if "passed" in green.get(id, ())}
    if was_red(red):
        # A test that was seen without the change did not lie in a file that failed to load.
        now_loaded = red.unloadable and own_passed.difference(red.seen)
        turned = set(map(stem, red.failing)) & set(map(stem, passing(own))) or now_loaded
        # Tests that only follow code to its new place do not load without the change, and none of them is new.
        has_moved = evidence.no_red == "refactor" and not (red.failing or own_passed or found.added)
        if not (turned or has_moved or found.failing):
            objections.append("No test that failed without the change passed with it.")
        elif red.alone and not (has_moved or found.failing or _turned_alone(red, evidence.passed_alone)):
            objections.append("No test that failed by itself without the change passed by itself with it.")
        if not evidence.implementation:
            objections.append("The new tests failed, and the code has not been changed.")
    elif evidence.no_red not in NO_RED_KINDS and not evidence.mends:
        objections.append("No test was seen to fail without the change.")
    elif evidence.no_red == "tests" and not own_passed:
        objections.append("The task is to write tests, and no added or edited one passes.")
    return objections


def _against_mends(evidence: Evidence, found: Comparison) -> list[str]:
    objections = []
    for id, mend in evidence.mends.items():
        if id in (*found.failing, *found.newly_skipped) or found.failing:
            continue
        if id not in evidence.green:
            # A file that failed to load has no id once it loads. Its tests are new to the report.
            if "::" in id or not any(each.startswith(id) and "passed" in evidence.green[each] for each in found.added):
                objections.append(f"{id} is to be mended, and no longer runs.")
        elif mend.failed_again:
            objections.append(f"{id} is still flaky: it failed again after {plural(mend.passes, 'run')} that passed.")
        elif mend.passes < mend.passes_needed:
            objections.append(f"{id} is to be mended, and has not passed {mend.passes_needed} times in a row.")
    return objections


def merge_outcomes(common: Outcomes, ours: Outcomes, theirs: Outcomes) -> Outcomes:
    """The results that a merge must have: each test's on the side that changed them, and theirs if both did."""
    sides = {id: ours if theirs.get(id) == common.get(id) else theirs for id in ours | theirs}
    return {id: side[id] for id, side in sides.items() if id in side}


def has_red(evidence: Evidence) -> bool:
    """True if any test was seen to fail without the change: one of the task's own, or one that it mends."""
    return was_red(evidence.red) or bool(evidence.mends)


def _turned_alone(red: Red, passed: tuple[str, ...]) -> bool:
    return bool(set(map(stem, red.failing)).intersection(passed) or (red.unloadable and set(passed) - set(red.seen)))


def proven_red(evidence: Evidence) -> list[str]:
    """The tests that were truly red, less any that may have failed only because they were run by themselves."""
    red = evidence.red
    if red and red.alone and evidence.passed_alone:
        return [id for id in truly_red(red) if stem(id) in evidence.passed_alone]
    return truly_red(red)


def predict(baseline: Outcomes, evidence: Evidence) -> Outcomes:
    """The results that a tree is expected to have with a change, from what that change did on its own base."""
    gone = evidence.baseline.keys() - evidence.green.keys()
    changed = {id: each for id, each in evidence.green.items() if evidence.baseline.get(id) != each}
    return {id: each for id, each in baseline.items() if id not in gone} | changed


def _shortened(evidence: Evidence, red: Red) -> list[str]:
    """The renumbered ids of each test that runs with fewer parameters than it had such ids."""
    owed = Counter(map(stem, red.renumbered))
    rows = Counter(stem(id) for id in evidence.green if stem(id) in owed) if owed else owed
    return [id for id in red.renumbered if rows[stem(id)] < owed[stem(id)] and id not in evidence.green]


def was_red(red: Red | None) -> bool:
    """True if any of the task's tests failed without the change."""
    return red is not None and bool(red.failing or red.unloadable)


def truly_red(red: Red | None) -> list[str]:
    """The tests that failed for more than a missing import."""
    return [id for id in red.failing if id not in red.unimported] if red else []


def _bad(outcomes: tuple[Outcome, ...]) -> int:
    return outcomes.count("failed") + outcomes.count("error")


def _vanished(was: tuple[Outcome, ...], now: tuple[Outcome, ...]) -> bool:
    # A file that could not be loaded is one error under the file's name, which rightly goes when the file is mended.
    return len(now) < len(was) - was.count("error")
