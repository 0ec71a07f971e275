"""Reading test reports, whole or damaged."""

import json
from collections import Counter
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workers.ecosystems.languages.python.pytest_options import to_the_end
from workers.ecosystems.reports import Failure, Unreadable, read_report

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


@pytest.mark.parametrize("order", ["aaabbc", "abacab"], ids=["one process", "several"])
def test_a_test_that_pytest_ran_again_counts_once_with_its_last_result(read, order):
    last = order.rindex("a")
    cases = "".join(
        f'<testcase name="{name}">{"<failure/>" * (at == last)}</testcase>' for at, name in enumerate(order)
    )
    report = read(f'<testsuite name="pytest" tests="3" failures="1">{cases}</testsuite>'.encode())
    assert report.outcomes == {"a": ("failed",), "b": ("passed",), "c": ("passed",)}


def test_a_todo_test_that_fails_is_skipped(read):
    assert read(b'<s><testcase name="a"><skipped type="todo"/><failure/></testcase></s>').outcomes == {
        "a": ("skipped",)
    }


def test_control_characters_do_not_spoil_a_report(read):
    report = read(b'<s><testcase name="a"><failure message="\x1b[31mred\x00"/></testcase></s>')
    assert report.failures["a"].message == "red?"


@given(st.text(), st.sampled_from(["\x85", "\u2028", "\x1c", "\r"]))
def test_whatever_a_go_test_prints_is_only_its_output(read, text, separator):
    events = [{"Action": "run"}, {"Action": "output", "Output": text + separator + text}, {"Action": "pass"}]
    lines = (json.dumps(event | {"Package": "p", "Test": "A"}, ensure_ascii=False) for event in events)
    assert read("\n".join(lines).encode()).outcomes == {"p::A": ("passed",)}


def test_cargos_colours_are_no_part_of_its_report(read):
    text = (
        b"\x1b[1m\x1b[32m     Running\x1b[0m tests/a.rs (target/a-1)\r\n\r\nrunning 2 tests\r\n"
        b"test one ... \x1b[32mok\x1b(B\x1b[m\r\ntest two ... \x1b[31mFAILED\x1b(B\x1b[m\r\n"
    )
    assert read(text).outcomes == {"tests/a.rs::one": ("passed",), "tests/a.rs::two": ("failed",)}


def test_buns_tests_are_named_by_file_and_titles_and_a_file_that_does_not_load_is_an_error(tmp_path):
    (report := tmp_path / "report.xml").write_text(
        '<?xml version="1.0" encoding="UTF-8"?>\n<testsuites name="bun test"><testsuite name="a.test.ts">'
        '<testsuite name="A"><testcase name="x" classname="A"/><testcase name="y"><failure/></testcase></testsuite>'
        '<testcase name="z"><skipped/></testcase></testsuite><testsuite name="b.test.ts">'
        '<testcase name="(unhandled error)"><failure>Cannot find module</failure></testcase></testsuite></testsuites>'
    )
    assert read_report(report, tmp_path).outcomes == {
        "a.test.ts::A > x": ("passed",),
        "a.test.ts::A > y": ("failed",),
        "a.test.ts::z": ("skipped",),
        "b.test.ts": ("error",),
    }
