"""`compare` and `may_land` against the rule as the manual words it, stated here a second time."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.core.evidence import Evidence, Red, Review, compare, consents, may_land, stem

OLD, NEW = ["a", "b", "c[1]", "c[2]"], "new"
results = st.lists(st.sampled_from(["passed", "passed", "failed", "error", "skipped"]), max_size=3).map(tuple)
runs = st.dictionaries(st.sampled_from(OLD), results.filter(bool))
ids = st.lists(st.sampled_from(OLD), unique=True, max_size=2).map(tuple)


def is_green(baseline, run, edited, removed):
    for id in OLD:
        was, now = Counter(baseline.get(id, ())), Counter(run.get(id, ()))
        excused = 0 if id in edited else was["failed"] + was["error"]
        if now["failed"] + now["error"] > excused or now["skipped"] > was["skipped"]:
            return False
        owed = was["passed"] + was["failed"] + was["skipped"]
        if id not in removed and (now["passed"] < was["passed"] or now.total() < owed):
            return False
    return True


@st.composite
def changes(draw):
    """A baseline, and a run that differs from it in a test or two."""
    baseline = draw(runs)
    run = baseline | draw(st.dictionaries(st.sampled_from(OLD), results, max_size=2))
    return baseline, {id: each for id, each in run.items() if each}, draw(ids), draw(ids)


def proven(baseline={}, run={}, **more):  # noqa: B006
    return Evidence(
        tree="tree",
        change="tree",
        base_tree="base",
        tests="tests",
        implementation="code",
        baseline=baseline,
        green=run | {NEW: ("passed",)},
        red=Red(tests="tests", failing=(NEW,), seen=(NEW,)),
        canary="failed",
    ).but(**more)


def lands(evidence, tree="tree", **review):
    agreed = Review(verdict="PASS", change="tree", consents=tuple(consents(evidence))).but(**review)
    return bool(may_land(evidence, tree, {"reviewer": agreed}, ["reviewer"]))


@settings(max_examples=400)
@given(changes())
def test_a_reviewed_change_lands_exactly_when_it_is_green(change):
    baseline, run, edited, removed = change
    found = compare(*change)
    assert (not (found.failing or found.missing or found.newly_skipped)) == is_green(*change)
    assert lands(proven(baseline, run, edited=edited, removed=removed)) == is_green(*change)


@given(changes())
def test_the_order_of_results_does_not_matter(change):
    baseline, run, edited, removed = change
    assert compare(baseline, {id: each[::-1] for id, each in run.items()}, edited, removed) == compare(*change)


FLAWS = {
    "a forged canary": {"canary": "passed"},
    "a lost canary": {"canary": "missing"},
    "a failed check": {"failed_checks": ("lint",)},
    "a breach": {"breaches": ("No report.",)},
    "no change": {"base_tree": "tree"},
    "no code": {"implementation": ""},
    "no red run": {"red": None},
    "the red of other tests": {"tests": "others"},
    "the red of tests that were dropped": {"tests": ""},
    "no red": {"red": Red(tests="tests")},
    "no red, for a reason that is none": {"red": Red(tests="tests"), "no_red": "done"},
    "a red test that is gone": {"red": Red(tests="tests", failing=("gone",))},
    "a red file that held no test": {"red": Red(tests="tests", unloadable=("file",), seen=(NEW,))},
    "one of two new tests with one id": {"red": Red(tests="tests", failing=(NEW,), seen=(NEW, NEW))},
}


@pytest.mark.parametrize("flaw", FLAWS)
@settings(max_examples=15)
@given(runs)
def test_one_flaw_is_enough_whatever_the_reviewer_says(flaw, baseline):
    assert lands(proven(baseline, baseline))
    assert not lands(proven(baseline, baseline, **FLAWS[flaw]))


@given(runs, st.sampled_from([(), ("failed",), ("error",), ("skipped",), ("passed", "failed"), ("passed", "skipped")]))
def test_a_new_test_must_pass(baseline, result):
    assert not lands(proven(baseline, green=baseline | {NEW: result}))


def test_a_test_that_was_red_must_pass_though_the_base_skipped_it():
    evidence = proven({"a": ("skipped",)}, {"a": ("skipped",)}, edited=("a",))
    assert lands(evidence)
    assert not lands(evidence.but(red=Red(tests="tests", failing=("a", NEW))))


def test_every_reviewer_must_have_passed_this_very_change():
    assert not lands(proven(), verdict="FAIL")
    assert not lands(proven(), change="an earlier one")
    assert not lands(proven(), tree="another")
    assert not may_land(proven(), "tree", {"first": Review(verdict="PASS", change="tree")}, ["first", "second"])


@pytest.mark.parametrize(
    "needs_consent",
    [{"edited": ("a",)}, {"removed": ("a",)}, {"touched": ("a.py",)}, {"red": Red(tests="tests"), "no_red": "docs"}],
)
def test_a_pass_covers_only_what_the_reviewer_was_asked(needs_consent):
    evidence = proven(**needs_consent)
    assert lands(evidence)
    assert not lands(evidence, consents=())
    assert not may_land(evidence, "tree", {}, [])


def test_a_stem_lacks_the_parameters_and_keeps_the_brackets_of_a_files_name():
    assert [*map(stem, ["a::b[c::d]", "[a].test.js::b", "a[1]"])] == ["a::b", "[a].test.js::b", "a"]


def test_a_refactoring_may_move_what_its_tests_import():
    base = {"a": ("passed",), "b": ("passed",)}
    moved = proven(base, green=base, no_red="refactor", red=Red(tests="tests", unloadable=("file",), alone=True))
    assert lands(moved)
    assert not lands(moved.but(no_red=None))
    assert not lands(moved.but(green={"a": ("passed",)}))
    assert not lands(moved.but(implementation=""))
