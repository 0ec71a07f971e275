"""Reads JUnit XML."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import get_args
from xml.etree.ElementTree import Element, ParseError, iterparse

from orchestrator.core.evidence import Outcome, Outcomes
from orchestrator.core.text import clip
from workers.workspace.native import Case, read_native

LARGEST_REPORT = 500_000_000
_COLOURS = re.compile(r"(\x1b|#x1B)\[[0-9;]*m")
_SCRIPT = re.compile(r".*\.[cm]?[jt]sx?")
_WORST_FIRST: tuple[tuple[str, Outcome], ...] = (("error", "error"), ("failure", "failed"), ("skipped", "skipped"))
_ONCE: dict[Outcome, tuple[Outcome, ...]] = {outcome: (outcome,) for outcome in get_args(Outcome)}
"""Shared by all tests, of which there may be 100,000."""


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


def read_report(path: Path, root: Path) -> Report:
    """`path` is one file, or a folder of them. Paths lose `root`, which differs from one workspace to the next."""
    listed = sorted(path.rglob("*.xml")) if path.is_dir() and not path.is_symlink() else [path]
    # This runs outside the sandbox, so it follows no link that a test left.
    files = [file for file in listed if file.is_file() and file.resolve().is_relative_to(path.parent.resolve())]
    if not files:
        raise Unreadable("ended without a report")
    if sum(file.stat().st_size for file in files) > LARGEST_REPORT:
        raise Unreadable(f"wrote a report of more than {LARGEST_REPORT:,} bytes")
    outcomes: Outcomes = {}
    repeats: dict[str, list[Outcome]] = {}
    failures, prefix = {}, f"{root}/"

    def relative(text: str | None) -> str:
        return (text or "").replace(prefix, "")

    try:
        for case in (case for file in files for case in _cases(file)):
            id = relative(case.id)
            if id in outcomes:
                repeats.setdefault(id, [*outcomes[id]]).append(case.outcome)
            else:
                outcomes[id] = _ONCE[case.outcome]
            if case.outcome in ("failed", "error"):
                message = relative(case.message or case.body.strip().partition("\n")[0])
                failures[id] = Failure(case.outcome, plain(message, 2000), plain(relative(case.body), 20_000))
    except (ParseError, ValueError, LookupError, TypeError) as error:
        raise Unreadable(f"wrote a report that is not XML ({error})") from None
    outcomes.update((id, tuple(each)) for id, each in repeats.items())
    return Report(outcomes, failures)


def _cases(file: Path) -> Iterator[Case]:
    with file.open("rb") as opened:
        is_xml = b"<" in opened.read(4)
    if not is_xml and (native := read_native(file.read_text(errors="replace"))) is not None:
        yield from native
        return
    for case in (element for _, element in iterparse(file) if element.tag == "testcase"):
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
            )
        case.clear()


def _result(case: Element) -> tuple[Outcome, Element]:
    for tag, outcome in _WORST_FIRST:
        if (found := case.find(tag)) is not None:
            return outcome, found
    return "skipped" if case.get("status") in ("notrun", "disabled", "skipped") else "passed", case


def is_whole_file(id: str, failure: Failure) -> bool:
    """Whether it stands for a file that could not be loaded."""
    return failure.message == "collection failure" or (failure.outcome == "error" and "::" not in id)


def plain(text: str, most: int) -> str:
    return clip(_COLOURS.sub("", text), most)
