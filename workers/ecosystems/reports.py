"""Reads a test report: JUnit XML, or a format that one of the known runners has."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from orchestrator.core.evidence import Outcome, Outcomes
from orchestrator.core.text import clip
from workers.ecosystems.languages import RUNNERS
from workers.ecosystems.runners import Case

LARGEST_REPORT = 500_000_000
_COLOURS = re.compile(r"(\x1b|#x1B)(\[[0-9;?]*[A-Za-z]|\(B|]8;[^\x1b\x07]*(\x1b\\|\x07))")
_ESCAPES = re.compile(rb"\x1b\[[0-9;]*m")
_NOT_IN_XML = bytes.maketrans(bytes(set(range(32)) - {9, 10, 13}), b"?" * 29)
_SCRIPT = re.compile(r".*\.[cm]?[jt]sx?")
_WORST_FIRST: tuple[tuple[str, Outcome], ...] = (("error", "error"), ("failure", "failed"), ("skipped", "skipped"))
_ONCE: dict[Outcome, tuple[Outcome, ...]] = {outcome: (outcome,) for outcome in get_args(Outcome)}
"""One tuple for each outcome, shared by all tests, of which there may be 100,000."""


class Unreadable(Exception):
    pass


@dataclass(frozen=True)
class Failure:
    outcome: Outcome
    message: str
    body: str


@dataclass(frozen=True)
class Report:
    outcomes: Outcomes = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)
    skips: dict[str, str] = field(default_factory=dict)
    """The reason that each skipped test gave."""
    files: frozenset[str] = frozenset()
    """The files that tests ran in, where the runner says so beside their ids, as mocha does."""


def read_report(path: Path, root: Path) -> Report:
    """Reads one report file, or a folder of them. Paths lose `root`, which differs from one workspace to the next."""
    listed = sorted(path.rglob("*.xml")) if path.is_dir() and not path.is_symlink() else [path]
    # This runs outside the sandbox, so it follows no link that a test left.
    files = [file for file in listed if file.is_file() and file.resolve().is_relative_to(path.parent.resolve())]
    if not files:
        raise Unreadable("ended without a report")
    if sum(file.stat().st_size for file in files) > LARGEST_REPORT:
        raise Unreadable(f"wrote a report of more than {LARGEST_REPORT:,} bytes")
    outcomes: Outcomes = {}
    repeats: dict[str, list[Outcome]] = {}
    failures, skips, places, prefix = {}, {}, set(), f"{root}/"

    def relative(text: str | None) -> str:
        return (text or "").replace(prefix, "")

    try:
        for case in (case for file in files for case in _cases(file)):
            id = relative(case.id)
            if case.file.startswith(prefix):
                places.add(relative(case.file))
            if id in outcomes:
                repeats.setdefault(id, [*outcomes[id]]).append(case.outcome)
            else:
                outcomes[id] = _ONCE[case.outcome]
            if case.outcome in ("failed", "error"):
                message = relative(case.message or case.body.strip().partition("\n")[0])
                failures[id] = Failure(case.outcome, plain(message, 2000), plain(relative(case.body), 20_000))
            elif case.outcome == "skipped" and case.message:
                skips[id] = case.message[:500]
    except (ParseError, ValueError, LookupError, TypeError) as error:
        raise Unreadable(f"wrote a report that is not XML ({error})") from None
    outcomes.update((id, tuple(each)) for id, each in repeats.items())
    return Report(outcomes, failures, skips, frozenset(places))


def _cases(file: Path) -> Iterator[Case]:
    with file.open("rb") as opened:
        head = opened.read(100)
    # XML may be large, and is read as a stream unless its head is that of a runner's own format.
    sample = head.decode(errors="replace") if b"<" in head[:4] else _text(file)
    for format in filter(None, (runner.format for runner in RUNNERS)):
        if re.search(format.sign, sample):
            yield from format.read(_text(file) if b"<" in head[:4] else sample)
            return
    suites: list[dict[str, str]] = []
    cases = list(_junit(file, suites))
    is_pytests = len(suites) == 1 and suites[0].get("name") == "pytest"
    yield from _last_tries(cases, suites[0]) if is_pytests else cases


def _text(file: Path) -> str:
    return _COLOURS.sub("", file.read_bytes().decode(errors="replace")).replace("\r\n", "\n")


def _last_tries(cases: list[Case], suite: dict[str, str]) -> Iterator[Case]:
    """The last try of each test. pytest-rerunfailures writes the others as empty cases, outside the totals."""
    passes = int(suite.get("tests", 0)) - sum(int(suite.get(name, 0)) for name in ("errors", "failures", "skipped"))
    has_reruns = sum(case.outcome == "passed" for case in cases) > passes
    last = {case.id: at for at, case in enumerate(cases)}
    for at, case in enumerate(cases):
        following = cases[at + 1] if at < last[case.id] else None
        # Subtests swell the totals, and a try in which one failed is written as a failure.
        repeated = following and following.id == case.id and case.outcome in ("passed", following.outcome)
        if not (repeated or (following and has_reruns and case.outcome == "passed")):
            yield case


def _elements(file: Path) -> Iterator[Element]:
    """The elements of an XML file, less the colours and control characters that runners write and XML forbids."""
    parser: XMLPullParser[Element] = XMLPullParser()
    with file.open("rb") as opened:
        is_wide = b"\0" in opened.peek(4)[:4]
        while chunk := opened.read(1 << 16):
            parser.feed(chunk if is_wide else _ESCAPES.sub(b"", chunk).translate(_NOT_IN_XML))
            yield from (event[-1] for event in parser.read_events() if isinstance(event[-1], Element))
    parser.close()


def _junit(file: Path, suites: list[dict[str, str]]) -> Iterator[Case]:
    for case in _elements(file):
        if case.tag == "testsuite":
            suites.append(case.attrib)
        if case.tag != "testcase":
            continue
        group, name = case.get("classname", ""), case.get("name", "")
        if not group and not name:
            # What pytest writes for the test in which it was interrupted. It would read as a pass.
            raise Unreadable("was cut short in the middle of a test")
        outcome, result = _result(case)
        by_node = group == "test" and (name.startswith("/") or result.get("message") == "test failed")
        if _SCRIPT.fullmatch(name) and (group == name or by_node):
            # So vitest and node:test report a file that did not load. To node:test, one with no test in it passes.
            if outcome != "passed":
                yield Case(
                    name, "error" if outcome == "failed" else outcome, result.text or "", result.get("message", "")
                )
        else:
            # To Surefire, any exception but an assertion's is an error, though the test ran.
            ran = outcome == "error" and file.name.startswith("TEST-") and name
            yield Case(
                "::".join(filter(None, (group, name))),
                "failed" if ran else outcome,
                result.text or "",
                result.get("message", ""),
                case.get("file", ""),
            )
        case.clear()


def _result(case: Element) -> tuple[Outcome, Element]:
    # node:test reports the failure of a `todo` test, and does not count it.
    if (todo := case.find("skipped[@type='todo']")) is not None:
        return "skipped", todo
    for tag, outcome in _WORST_FIRST:
        if (found := case.find(tag)) is not None:
            return outcome, found
    return "skipped" if case.get("status") in ("notrun", "disabled", "skipped") else "passed", case


def is_whole_file(id: str, failure: Failure) -> bool:
    """Whether the failure stands for a whole file that could not be loaded."""
    return failure.message == "collection failure" or (failure.outcome == "error" and "::" not in id)


def plain(text: str, most: int) -> str:
    return clip(_COLOURS.sub("", text), most)
