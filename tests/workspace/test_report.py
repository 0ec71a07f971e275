from collections import Counter
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workers.workspace.report import Failure, Unreadable, read_report
from workers.workspace.suite import to_the_end

TAGS = {"passed": "system-out", "failed": "failure", "error": "error", "skipped": "skipped"}
cases = st.lists(st.tuples(st.text('a<&é"', min_size=1, max_size=2), st.sampled_from(list(TAGS)), st.booleans()))


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    file = tmp_path_factory.mktemp("out") / "report.xml"

    def read(content):
        file.write_bytes(content)
        return read_report(file, Path("/slot/work"))

    return read


def written(cases):
    suite = root = Element("testsuites", failures="0")
    for name, outcome, nested in cases:
        suite = SubElement(suite if nested else root, "testsuite")
        SubElement(SubElement(suite, "testcase", classname="c", name=name), TAGS[outcome])
    return tostring(root)


@given(cases)
def test_every_case_is_counted_at_any_depth(read, cases):
    report = read(written(cases))
    found = Counter((id, outcome) for id, each in report.outcomes.items() for outcome in each)
    assert found == Counter((f"c::{name}", outcome) for name, outcome, _ in cases)
    assert set(report.failures) == {id for id, outcome in found if outcome in ("failed", "error")}


@given(cases, st.data())
def test_a_report_that_was_cut_short_is_not_read_in_part(read, cases, data):
    whole = written(cases)
    with pytest.raises(Unreadable):
        read(whole[: data.draw(st.integers(0, len(whole) - 1))])


@given(st.binary(max_size=30), st.sampled_from([b"", b"<a>", b'<?xml version="1.0" encoding="x"?>']))
def test_noise_holds_no_tests(read, noise, start):
    outcomes = {}
    with suppress(Unreadable):
        outcomes = read(start + noise).outcomes
    assert outcomes == {}


def test_the_worst_result_counts_and_paths_are_the_same_in_every_workspace(read):
    report = read(
        b'<s><testcase name="t[/slot/work/a]"><skipped/><failure message="#x1B[31mno">/slot/work/a.py:1</failure>'
        b'</testcase><testcase name="off" status="notrun"/></s>'
    )
    assert report.outcomes == {"t[a]": ("failed",), "off": ("skipped",)}
    assert report.failures == {"t[a]": Failure("failed", "no", "a.py:1")}


def test_a_folder_of_reports_is_read_but_no_link_out_of_it(tmp_path):
    (folder := tmp_path / "out/report").mkdir(parents=True)
    for file in (folder / "a.xml", folder / "b.xml", tmp_path / "c.xml"):
        file.write_text(f'<testcase name="{file.stem}"/>')
    (folder / "c.xml").symlink_to(tmp_path / "c.xml")
    assert list(read_report(folder, tmp_path).outcomes) == ["a", "b"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("pytest -x --maxfail 2 -qxv a", "pytest -qv a"),
        ("sh -x a && pytest -rx; ls -x", "sh -x a && pytest -rx; ls -x"),
    ],
)
def test_pytest_is_kept_from_stopping_at_a_failure(command, expected):
    assert to_the_end(command) == expected
