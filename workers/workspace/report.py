"""Reads JUnit XML."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import ParseError, iterparse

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


def read_report(path: Path) -> Report:
    """`path` is one file, or a folder of them."""
    listed = sorted(path.rglob("*.xml")) if path.is_dir() and not path.is_symlink() else [path]
    # This runs outside the sandbox, so it follows no link that a test left.
    files = [file for file in listed if file.is_file() and file.resolve().is_relative_to(path.parent.resolve())]
    if not files:
        raise Unreadable("ended without a report")
    if sum(file.stat().st_size for file in files) > LARGEST_REPORT:
        raise Unreadable(f"wrote a report of more than {LARGEST_REPORT:,} bytes")
    outcomes: defaultdict[str, list[Outcome]] = defaultdict(list)
    failures = {}
    try:
        for file in files:
            for _, element in iterparse(file):
                if element.tag != "testcase":
                    continue
                id = "::".join(filter(None, (element.get("classname"), element.get("name"))))
                results = [
                    (found, outcome) for tag, outcome in _WORST_FIRST if (found := element.find(tag)) is not None
                ]
                outcomes[id].append(results[0][1] if results else "passed")
                if results and results[0][1] != "skipped":
                    result, outcome = results[0]
                    failures[id] = Failure(
                        outcome, plain(result.get("message", ""), 2000), plain(result.text or "", 20_000)
                    )
                element.clear()
    except (ParseError, ValueError, LookupError) as error:
        raise Unreadable(f"wrote a report that is not XML ({error})") from None
    return Report({id: tuple(each) for id, each in outcomes.items()}, failures)


def plain(text: str, most: int) -> str:
    return clip(_COLOURS.sub("", text), most)
