"""vitest, jest, mocha and node:test: how each is given a filter and a reporter, and jest's report."""

import json
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from orchestrator.core.evidence import Outcome
from workers.ecosystems.runners import Case, Choice, Invocation, KnownRunner, Options, ReportFormat, title

_JS_FILE = re.compile(r"\.[cm]?[jt]sx?$")


def _js_pattern(titles: Sequence[str]) -> str:
    def pattern(title: str) -> str:
        parts = (re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", part) for part in re.split(" > |::", title))
        return "(?: > | )".join(parts).replace("\n", r"\n")

    return "|".join(map(pattern, titles))


def _all_but(titles: Sequence[str]) -> str:
    return shlex.quote(rf"^(?!\s*(?:{_js_pattern(titles)})$)")


def _by_file_and_title(escape: Callable[[str], str]) -> Callable[[Invocation, Choice], Options]:
    def choose(call: Invocation, choice: Choice) -> Options:
        files = [shlex.quote(escape(str(call.root / path))) for path in choice.files if _JS_FILE.search(path)]
        deselects = choice.without and not call.has("-t|--testNamePattern")
        return files, [f"--testNamePattern={_all_but([*map(title, choice.without)])}"] if deselects else []

    return choose


def _mocha(call: Invocation, choice: Choice) -> Options:
    # Before version 6, mocha has neither this flag nor the settings that it overrides.
    settings = [file for file in (*call.root.glob(".mocharc*"), call.root / "package.json") if file.is_file()]
    no_bail = ["--no-bail"] if any(re.search(rb"""\bbail["']?\s*:""", file.read_bytes()) for file in settings) else []
    if call.has("-g|--grep|-f|--fgrep") or not (choice.tests or choice.without):
        return [], no_bail
    pattern = shlex.quote(_js_pattern([*map(title, choice.tests)])) if choice.tests else _all_but(choice.without)
    return [], [*no_bail, f"--grep={pattern}"]


def _node(call: Invocation, choice: Choice) -> Options:
    outermost = dict.fromkeys(title(id).partition(" > ")[0] for id in choice.tests)
    if not outermost or call.has("--test-name-pattern"):
        return [], []
    return [f"--test-name-pattern={shlex.quote(_js_pattern([*outermost]))}"], []


def _node_report(call: Invocation, report: str, folder: Path) -> Options:
    ours = [
        f"--test-reporter={shlex.quote(str(folder / 'node_reporter.mjs'))}",
        f"--test-reporter-destination={report}",
    ]
    # Once there are two reporters, each needs a destination.
    own = [] if call.has("--test-reporter") else ["--test-reporter=spec"]
    return [
        *ours,
        *own,
        *([] if call.has("--test-reporter-destination") else ["--test-reporter-destination=stdout"]),
    ], []


def _read_jest(text: str) -> Iterator[Case]:
    outcomes: dict[str, Outcome] = {"passed": "passed", "failed": "failed"}
    for file in json.loads(text)["testResults"]:
        tests = file["assertionResults"]
        if file["status"] == "failed" and all(test["status"] != "failed" for test in tests):
            yield Case(file["name"], "error", file["message"])
        for test in tests:
            id = f"{file['name']}::{' > '.join([*test['ancestorTitles'], test['title']])}"
            yield Case(id, outcomes.get(test["status"], "skipped"), "\n".join(test["failureMessages"] or ()))


RUNNERS = (
    KnownRunner(
        "vitest",
        r"vitest(\.mjs)?( run| watch)?",
        _by_file_and_title(str),
        lambda call, report, _: ([], ["--reporter=default", "--reporter=junit", f"--outputFile.junit={report}"]),
        stops=r"--bail[= ]\d+|-w|--watch(=true)?",
        record="--update --silent=false",
    ),
    KnownRunner(
        "jest",
        r"jest(\.js)?|(react-scripts|craco|react-app-rewired) test",
        _by_file_and_title(re.escape),
        lambda call, report, _: ([], [f"--outputFile={report}", *([] if call.has("--json") else ["--json"])]),
        stops=r"(--bail|-b)([= ](\d+|true))?|--watch(All)?([= ]true)?",
        record="--updateSnapshot",
        format=ReportFormat(r'(?s)\A\{(?=.*"testResults").*"numTotalTests"', _read_jest),
    ),
    KnownRunner(
        "mocha",
        r"_?mocha(\.js)?|ts-mocha",
        _mocha,
        lambda call, report, _: ([], ["--reporter=xunit", "--reporter-options", f"output={report}"]),
        stops="-b|--bail|-w|--watch",
        omits=True,
    ),
    KnownRunner("node:test", r"(node|tsx)(?=.*\s--test(\s|$))", _node, _node_report, stops="--watch"),
)
