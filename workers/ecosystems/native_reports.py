"""Reads the reports of runners that cannot write JUnit XML without a plug-in: jest, go test and cargo test."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from orchestrator.core.evidence import Outcome

COLOURS = re.compile(r"(\x1b|#x1B)(\[[0-9;?]*[A-Za-z]|\(B|]8;[^\x1b\x07]*(\x1b\\|\x07))")


class Case(NamedTuple):
    id: str
    outcome: Outcome
    body: str = ""
    message: str = ""
    file: str = ""


def read_native(text: str) -> list[Case] | None:
    """None for a text that none of them wrote."""
    text = COLOURS.sub("", text).replace("\r\n", "\n")
    if text.startswith("{") and '"testResults"' in text and '"numTotalTests"' in text:
        return list(_jest(text))
    if re.search(r'(?m)^\{.*"Action":|^FAIL\s+\S+ \[(build|setup) failed]', text):
        return list(_go(text))
    return list(_cargo(text)) if re.search(r"(?m)^running \d+ tests?$", text) else None


def _jest(text: str) -> Iterator[Case]:
    outcomes: dict[str, Outcome] = {"passed": "passed", "failed": "failed"}
    for file in json.loads(text)["testResults"]:
        tests = file["assertionResults"]
        if file["status"] == "failed" and all(test["status"] != "failed" for test in tests):
            yield Case(file["name"], "error", file["message"])
        for test in tests:
            id = f"{file['name']}::{' > '.join([*test['ancestorTitles'], test['title']])}"
            yield Case(id, outcomes.get(test["status"], "skipped"), "\n".join(test["failureMessages"] or ()))


def _go(text: str) -> Iterator[Case]:
    outcomes: dict[str, Outcome] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
    said: defaultdict[str, list[str]] = defaultdict(list)
    ended: dict[str, Outcome] = {}
    broken: dict[str, None] = {}
    for line in text.split("\n"):
        # Before Go 1.24, what the compiler says comes as plain lines.
        event = (
            json.loads(line) if line.startswith(('{"Time"', '{"Action"', '{"ImportPath"')) else {"Output": f"{line}\n"}
        )
        package, action = event.get("Package", ""), event.get("Action")
        id = f"{package}::{event['Test']}" if "Test" in event else package
        said[id].append(event.get("Output", ""))
        if unbuilt := re.match(r"FAIL\s+(\S+) \[(build|setup) failed]", line):
            broken[unbuilt[1]] = None
        elif id == package and action == "fail":
            broken[package] = None
        elif id != package and (action == "run" or action in outcomes):
            # A test that began and never ended took the process with it. No later word makes a failure a pass.
            ended[id] = "failed" if ended.get(id) == "failed" else outcomes.get(str(action), "error")
    failed = {id.partition("::")[0] for id, outcome in ended.items() if outcome in ("failed", "error")}
    for id, outcome in ended.items():
        yield Case(id, "failed" if outcome == "error" else outcome, "".join(said[id]))
    yield from (Case(each, "error", "".join([*said[""], *said[each]])) for each in broken if each not in failed)


def _cargo(text: str) -> Iterator[Case]:
    outcomes: dict[str, Outcome] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
    parts = re.split(r"(?m)^ +(?:Running (?:unittests )?(\S+) \(.*\)|(Doc-tests) \S+)$", text)
    for source, docs, output in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        listing, _, details = output.partition("\nfailures:\n")
        bodies = dict(re.findall(r"(?ms)^---- ([^\n]+) stdout ----\n(.*?)(?=^---- |^failures:$)", details))
        results = re.findall(
            r"(?m)^test (.+?)(?: - should panic)? \.\.\. (?s:(?!\ntest ).)*?\b(ok|FAILED|ignored)\b", listing
        )
        for name, result in results:
            # A doctest is named by its line, which moves.
            yield Case(
                f"{source or docs}::{re.sub(r' [(]line [0-9]+[)]', '', name)}", outcomes[result], bodies.get(name, "")
            )
        announced = sum(map(int, re.findall(r"(?m)^running (\d+) tests?$", listing)))
        crashed = "process didn't exit successfully" in output and not details
        if crashed or len(results) != announced:
            yield Case(source or docs, "error", output)
