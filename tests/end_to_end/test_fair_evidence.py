"""One honest change with all that once sank such changes, and the cheats that the same allowances must not let in."""

from orchestrator.core.evidence import Evidence, Red, consents, shortfalls
from tests.end_to_end.test_honest_changes import land
from tests.harness import SLUG_CODE, honest, writes

TABLE = """import sys

import pytest

from shop.prices import double
{}

ROWS = [
{}    ([1], 2),
    ([2], 4),
]


@pytest.mark.parametrize("row, twice", ROWS)
def test_table(row, twice):
    assert double(*row) == twice
"""
NEW = """

def test_slug():
    assert slugify("A B") == "a-b"


def test_regression():
    assert double(0) == 0


@pytest.mark.skipif(sys.platform != "win32", reason="Windows only")
def test_windows():
    assert slugify("A:B") == "a-b"
"""


def test_a_skipped_test_a_passing_one_and_shifted_ids_land_beside_a_red_one(project, model, client):
    project.commit({"tests/test_table.py": TABLE.format("", "")})
    tests = {"tests/test_table.py": TABLE.format("from shop.slug import slugify", "    ([3], 6),\n") + NEW}
    model.script(**honest(test_maker=writes(tests), coder=writes({"shop/slug.py": SLUG_CODE})))
    assert "1 skipped" in land(project, model, client)
    assert "test_table::test_windows is skipped here" in model.requests_of("reviewer")[0].text


def evidence(baseline, green, removed=(), **red):
    known = {"tree": "b", "change": "b", "base_tree": "a", "tests": "t", "implementation": "i", "removed": removed}
    results = {"baseline": dict.fromkeys(baseline, ("passed",)), "green": green | {"a::red": ("passed",)}}
    return Evidence(**known, **results, red=Red(tests="t", failing=("a::red",), **red))


def test_only_a_new_test_that_skips_itself_may_be_skipped():
    skipped = {"a::other": ("skipped",)}
    assert shortfalls(evidence([], skipped, skipped=("other",))) == []
    assert consents(evidence([], skipped, skipped=("a::other",))) == [
        "the new test a::other is skipped here, and proves nothing"
    ]
    assert shortfalls(evidence([], skipped)) == ["Skipped: a::other."]
    assert shortfalls(evidence(["a::other"], skipped, skipped=("other",))) == ["Skipped: a::other."]


def test_a_table_whose_ids_may_shift_may_not_shrink():
    rows = ("a::t[0]", "a::t[1]")
    assert shortfalls(evidence(rows, {"a::t[1]": ("passed",), "a::t[2]": ("passed",)}, rows, renumbered=rows)) == []
    assert shortfalls(evidence(rows, {"a::t[1]": ("passed",)}, rows, renumbered=rows)) == [
        "Missing, as their table has fewer rows: a::t[0]."
    ]
