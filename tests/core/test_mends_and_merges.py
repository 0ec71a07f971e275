"""What the evidence asks of the tests that a task mends, and of a merge."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.core.evidence import Evidence, Mend, merge_outcomes, shortfalls
from orchestrator.core.red_suite import asks_for_green

PASSED, FAILED = ("passed",), ("failed",)
outcomes = st.dictionaries(st.sampled_from("abc"), st.sampled_from([PASSED, FAILED]))


@settings(derandomize=True, database=None)
@given(outcomes, outcomes, outcomes)
def test_a_merge_must_pass_each_test_that_a_side_passes_and_the_other_left_alone(common, ours, theirs):
    assert merge_outcomes(common, ours, common) == ours
    assert merge_outcomes(common, common, theirs) == theirs
    assert all(merge_outcomes(common, ours, theirs)[id] == each for id, each in ours.items() & theirs.items())


@pytest.mark.parametrize(("runs", "failures", "needed"), [(3, 3, 3), (10, 1, 26), (6, 3, 7)])
def test_the_rarer_a_failure_the_more_passes_prove_its_fix(runs, failures, needed):
    assert Mend(runs=runs, failures=failures).passes_needed == needed


@pytest.mark.parametrize(
    ("green", "passes", "objection"),
    [
        ({"t::a": PASSED}, 3, ""),
        ({"t::a": PASSED}, 2, "has not passed 3 times"),
        ({"t::a": FAILED}, 3, "Failing: t::a"),
        ({"t::a": ("skipped",)}, 3, "Skipped: t::a"),
        ({"t::b": PASSED}, 3, "no longer runs"),
    ],
)
def test_a_mended_test_is_not_excused(green, passes, objection):
    trees = {"tree": "new", "change": "new", "base_tree": "old", "tests": "", "implementation": "patch"}
    mends = {"t::a": Mend(runs=3, failures=3, passes=passes)}
    said = " ".join(shortfalls(Evidence(**trees, baseline={"t::a": FAILED}, green=green, mends=mends)))
    assert objection in said if objection else not said


@pytest.mark.parametrize(
    ("task", "is_all"),
    [
        ("T1 Make the test suite green", True),
        ("Get all the tests passing again.", True),
        ("Fix the failing tests", True),
        ("Make the parser's tests pass", False),
        ("Fix the failing tests in test_cart.py", False),
    ],
)
def test_a_task_that_asks_for_a_green_suite_mends_every_test(task, is_all):
    assert asks_for_green(task) == is_all
