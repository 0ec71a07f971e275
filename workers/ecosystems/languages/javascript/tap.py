"""Reads the Test Anything Protocol: flat, as ava writes it, or with a subtest for each file, as tap does."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from orchestrator.core.evidence import Outcome
from workers.ecosystems.runners import Case, ReportFormat

_POINT = re.compile(r"(not )?ok\b(?: \d+)?(?: -)? ?(.*?)(?: # (?:((?i:SKIP|TODO))\b ?(.*?)|time=\S+))?(?: \{)?")
_FILE_FAILED = re.compile(r"(\S+\.[cm]?[jt]sx?) exited (with|due to) .*|No tests found in (\S+?)(,.*)?")
_CRASH = re.compile(r"\s*(name: (?!AssertionError)|message: Non-native error)")


@dataclass
class _Point:
    name: str
    outcome: Outcome
    reason: str
    details: str = ""
    inner: "list[_Point] | None" = None
    """None for an assertion, which is no subtest."""

    @property
    def said(self) -> str:
        failed = [each for each in self.inner or () if each.outcome == "failed"]
        return "\n".join(f"{each.name}\n{each.said}" for each in failed) or self.details


def _points(text: str) -> list[_Point]:
    open_at: dict[int, list[_Point]] = {0: []}
    lines = iter(text.split("\n"))
    for line in lines:
        words = line.strip()
        depth = (len(line) - len(line.lstrip(" "))) // 4
        last = open_at[depth][-1] if open_at.get(depth) else None
        if words == "---":
            details = "\n".join(takewhile(line.replace("---", "...").__ne__, lines))
            if last:
                last.details = details
        elif words == "}" and last:
            # A buffered subtest follows its result, where any other precedes it.
            last.inner = open_at.pop(depth + 1, [])
        elif found := _POINT.fullmatch(words):
            outcome: Outcome = "skipped" if found[3] else "failed" if found[1] else "passed"
            name = re.sub(r"\\([\\#])", r"\1", found[2])
            point = _Point(name, outcome, found[4] or "", inner=open_at.pop(depth + 1, None))
            open_at.setdefault(depth, []).append(point)
        elif re.match(r"1\.\.\d", words):
            open_at.setdefault(depth, [])
    return open_at[0]


def _of_a_file(file: _Point) -> Iterator[Case]:
    def cases(point: _Point, titles: tuple[str, ...]) -> Iterator[Case]:
        yield Case(f"{file.name}::{' > '.join(titles)}", point.outcome, point.said, point.reason)
        for each in point.inner or ():
            if each.inner is not None:
                yield from cases(each, (*titles, each.name))

    crashes = [each for each in file.inner or () if each.inner is None and "tapCaught:" in each.details]
    tests = [each for each in file.inner or () if each not in crashes]
    for test in tests:
        yield from cases(test, (test.name,))
    if crashes:
        yield Case(file.name, "error", file.said)
    elif file.outcome == "failed" and all(test.outcome != "failed" for test in tests):
        # The cause is only in the runner's output, which this message stands for.
        yield Case(file.name, "error", file.details, "test failed")


def _read(text: str) -> Iterator[Case]:
    crashes = ""
    for point in _points(text):
        if point.inner is not None:
            yield from _of_a_file(point)
        elif point.outcome == "failed" and (file := _FILE_FAILED.fullmatch(point.name)):
            yield Case(file[1] or file[3], "error", crashes, "" if crashes else "test failed")
            crashes = ""
        elif point.outcome == "failed" and _CRASH.match(point.details):
            crashes += f"{point.name}\n{point.details}\n"
        else:
            # ava puts a part of the file's path first, but only when it runs several files.
            yield Case(f"test::{point.name.rpartition(' › ')[2]}", point.outcome, point.details, point.reason)  # noqa: RUF001
    if crashes:
        yield Case("uncaught errors", "error", crashes)


TAP = ReportFormat(r"(?m)^(TAP version \d+$|# Subtest: )", _read)
