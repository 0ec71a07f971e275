"""Reads JUnit XML."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

from orchestrator.core.evidence import Outcome, Outcomes
from orchestrator.core.text import clip

LARGEST_REPORT = 500_000_000
_COLOURS = re.compile(r"(\x1b|#x1B)\[[0-9;]*m")
_WORST_FIRST: tuple[tuple[str, Outcome], ...] = (("error", "error"), ("failure", "failed"), ("skipped", "skipped"))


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
    outcomes: defaultdict[str, list[Outcome]] = defaultdict(list)
    failures = {}

    def relative(text: str | None) -> str:
        return (text or "").replace(f"{root}/", "")

    try:
        for case in (element for file in files for _, element in iterparse(file) if element.tag == "testcase"):
            id = relative("::".join(filter(None, (case.get("classname"), case.get("name")))))
            if not id:
                # What pytest writes for the test in which it was interrupted. It would read as a pass.
                raise Unreadable("was cut short in the middle of a test")
            outcome, result = _result(case)
            outcomes[id].append(outcome)
            if outcome in ("failed", "error"):
                message, body = relative(result.get("message")), relative(result.text)
                failures[id] = Failure(outcome, plain(message, 2000), plain(body, 20_000))
            case.clear()
    except (ParseError, ValueError, LookupError) as error:
        raise Unreadable(f"wrote a report that is not XML ({error})") from None
    return Report({id: tuple(each) for id, each in outcomes.items()}, failures)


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
