"""Which test lives in which file."""

import pytest

from workers.ecosystems import locating_tests

ID = "tests.test_a.TestB::test_c[1.5]"
SOURCE = "class TestB:\n    def test_c(self):\n        assert f('x')\n\ndef test_c():\n    pass\n"
SCRIPT = "it('adds', () => {\n  expect(1).toBe(1)\n})\nit('adds up', () => {\n  expect(2).toBe(2)\n})\n"


@pytest.mark.parametrize("name", [ID, "test_c", "test_c[1.5]", "./tests/test_a.py", "tests/test_a.py::TestB::test_c"])
def test_a_test_can_be_named_as_people_name_it(name):
    assert locating_tests.names(name, ID)


@pytest.mark.parametrize("name", ["", "test", "test_c[2]", "tests/test_ab.py", "tests/test_a.py::test_d"])
def test_a_part_of_a_name_names_nothing(name):
    assert not locating_tests.names(name, ID)


def test_a_files_tests_are_found_though_the_runner_counts_from_below_the_root():
    assert locating_tests.tests_in("backend/tests/test_a.py", SOURCE, [ID, "tests.test_ab::test_c"]) == [ID]
    assert locating_tests.tests_in("a.test.js", SCRIPT, ["sums::adds", "sums::divides"]) == ["sums::adds"]


def test_only_a_change_to_its_own_code_edits_a_python_test():
    def source(text):
        return locating_tests.sources("tests/test_a.py", text, [ID]).get(ID)

    assert source(SOURCE.replace("'x')", '"x")  # Why.').replace("pass", "return")) == source(SOURCE)
    assert source(SOURCE.replace("'x'", "'y'")) != source(SOURCE)
    assert source(SOURCE.replace("    def", "    @skip\n    def")) != source(SOURCE)
    assert source("") is None


def test_the_rows_of_a_table_share_their_tests_source():
    ids = [f"tests.test_a.TestB::test_c[{n}]" for n in range(3)]
    found = locating_tests.sources("tests/test_a.py", SOURCE, [*ids, "tests.test_a::test_gone"])
    assert (list(found), len(set(found.values()))) == (ids, 1)


def test_a_test_is_told_from_one_whose_name_begins_alike():
    ids = ["a::adds", "a::adds up"]
    swapped = "\n".join([*SCRIPT.splitlines()[3:], *SCRIPT.splitlines()[:3], ""])
    for text in (SCRIPT, swapped):
        source = locating_tests.sources("a.test.js", text, ids)[ids[0]]
        assert ("expect(1)" in source, "expect(2)" in source) == (True, False)


def test_a_title_does_not_place_a_test_whose_id_names_another_file():
    ids = ["src/articles.service.spec.ts::creates", "dist/articles.spec.js::deletes", "Articles::edits"]
    assert locating_tests.tests_in("e2e/articles.spec.ts", "creates deletes edits", ids) == ids[1:]
