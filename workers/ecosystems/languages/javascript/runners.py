"""JavaScript's test runners: how each is given a filter and a reporter, and jest's report."""

import json
import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring

from orchestrator.core.evidence import Outcome
from workers.ecosystems.languages.javascript.file_arguments import other_arguments, outermost_titles
from workers.ecosystems.languages.javascript.tap import TAP
from workers.ecosystems.runners import Case, Choice, Invocation, KnownRunner, Narrowed, Options, ReportFormat, title

_JEST_WRAPPERS = "react-scripts|craco|react-app-rewired|rescripts|razzle|tsdx|dts|kcd-scripts"
_JS_FILE = re.compile(r"\.[cm]?[jt]sx?$")


def _js_pattern(titles: Sequence[str]) -> str:
    def escaped(sign: re.Match[str]) -> str:
        return rf"\x{ord(sign[0]):x}" if sign[0] in "\\$'\"" else f"\\{sign[0]}"

    def pattern(title: str) -> str:
        # cross-env and dotenv take quotes, dollars and double backslashes out of the arguments that they pass on.
        parts = (re.sub(r"[\\^$.*+?()[\]{}|/'\"]", escaped, part) for part in re.split(" > |::", title))
        return "(?: > | )".join(parts).replace("\n", r"\n")

    return "|".join(map(pattern, titles))


def _all_but(titles: Sequence[str], among: str = "") -> str:
    return shlex.quote(rf"^(?!\s*(?:{_js_pattern(titles)})$){among}")


def _scripts(choice: Choice) -> list[str]:
    return [path for path in choice.files if _JS_FILE.search(path)]


def _by_file(call: Invocation, choice: Choice, options: list[str]) -> Options:
    """For a runner that loads whatever it is given, and so must be given only what its own list holds."""
    paths = [str(call.root / path) for path in _scripts(choice)]
    others = other_arguments(call, _scripts(choice))
    if others is None or any(re.search(r"[][*?{}()]", path) for path in paths):
        return options, []
    return Narrowed(options, [*map(shlex.quote, paths)], others)


def _by_file_and_title(
    escape: Callable[[str], str], by_name: str = "--testNamePattern"
) -> Callable[[Invocation, Choice], Options]:
    def choose(call: Invocation, choice: Choice) -> Options:
        files = [shlex.quote(escape(str(call.root / path))) for path in _scripts(choice)]
        left_out = [*map(title, (*choice.without, *choice.spared))]
        deselects = left_out and not call.has(f"-t|{by_name}")
        by_title = [f"{by_name}={_all_but(left_out)}"] if deselects else []
        others = other_arguments(call, _scripts(choice))
        return (files, by_title) if others is None else Narrowed(files, by_title, others)

    return choose


def _mocha(call: Invocation, choice: Choice) -> Options:
    # Before version 6, mocha has neither this flag nor the settings that it overrides.
    settings = [file for file in (*call.root.glob(".mocharc*"), call.root / "package.json") if file.is_file()]
    no_bail = ["--no-bail"] if any(re.search(rb"""\bbail["']?\s*:""", file.read_bytes()) for file in settings) else []
    # Every file is still loaded, as any of them may hold hooks for all.
    titles = [outermost_titles(call.text(path)) for path in _scripts(choice)]
    if choice.tests:
        pattern = shlex.quote(_js_pattern([*map(title, choice.tests)]))
    elif choice.without:
        pattern = _all_but(choice.without)
    elif titles and all(titles):
        outermost = _js_pattern([*dict.fromkeys(name for each in titles for name in each)])
        pattern = _all_but(choice.spared, f"(?:{outermost})") if choice.spared else shlex.quote(f"^(?:{outermost})")
    else:
        pattern = ""
    return [], [*no_bail, *([f"--grep={pattern}"] if pattern and not call.has("-g|--grep|-f|--fgrep") else [])]


def _node(call: Invocation, choice: Choice) -> Options:
    outermost = dict.fromkeys(title(id).partition(" > ")[0] for id in choice.tests)
    by_name = outermost and not call.has("--test-name-pattern")
    options = [f"--test-name-pattern={shlex.quote(_js_pattern([*outermost]))}"] if by_name else []
    # With no list of its own, Node may be finding what a compiler has made of these files.
    finds_them = "tsx" in call.program + call.arguments or all(path.endswith("js") for path in _scripts(choice))
    if not finds_them and other_arguments(call, _scripts(choice)) == call.arguments:
        return options, []
    return _by_file(call, choice, options)


def _ava(call: Invocation, choice: Choice) -> Options:
    titles = () if call.has("-m|--match") else (title(id).replace("*", r"\*") for id in choice.without)
    return _by_file(call, choice, ["--no-fail-fast", *(f"--match={shlex.quote(f'!{each}')}" for each in titles)])


def _angular(call: Invocation, choice: Choice) -> Options:
    files = [] if call.has("--include") else [f"--include={shlex.quote(path)}" for path in _scripts(choice)]
    left_out = [] if call.has("--filter") else [*map(title, (*choice.without, *choice.spared))]
    return [], [*files, *([f"--filter={_all_but(left_out)}"] if left_out else [])]


def _vitest_report(call: Invocation, report: str, folder: Path) -> Options:
    """Where CI is not set, it would watch for ever."""
    once = [] if call.program.endswith(" run") or call.has("--run") else ["--run"]
    return [], [*once, "--reporter=default", "--reporter=junit", f"--outputFile.junit={report}"]


def _jest_report(call: Invocation, report: str, folder: Path) -> Options:
    """Where CI is not set, its wrappers would watch for ever."""
    once = ["--watchAll=false"] if call.program.endswith(" test") and not call.has("--watchAll[= ]false") else []
    return [], [*once, f"--outputFile={report}", *([] if call.has("--json") else ["--json"])]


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


def _read_bun(text: str) -> Iterator[Case]:
    """Its JUnit has a suite for each file and `describe`, and names no file in a test's class."""

    def cases(suite: Element, file: str, titles: tuple[str, ...]) -> Iterator[Case]:
        for each in suite:
            name, failure = each.get("name", ""), each.find("failure")
            said = "" if failure is None else failure.text or failure.get("message", "")
            if each.tag == "testsuite":
                yield from cases(each, file, (*titles, name))
            elif name == "(unhandled error)":
                yield Case(file, "error", said)
            elif each.tag == "testcase":
                otherwise: Outcome = "passed" if each.find("skipped") is None else "skipped"
                yield Case(f"{file}::{' > '.join([*titles, name])}", otherwise if failure is None else "failed", said)

    for suite in fromstring(re.sub(r"[\0-\x08\x0b-\x1f]", "?", text)):
        yield from cases(suite, suite.get("name", ""), ())


RUNNERS = (
    KnownRunner(
        "vitest",
        r"vitest(\.mjs)?( run| watch)?",
        _by_file_and_title(str),
        _vitest_report,
        stops=r"--bail[= ]\d+|-w|--watch(=true)?",
        record="--update --silent=false",
    ),
    KnownRunner(
        "jest",
        rf"jest(\.js)?|({_JEST_WRAPPERS}) test|wp-scripts test-unit-js",
        _by_file_and_title(re.escape),
        _jest_report,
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
    KnownRunner(
        "bun",
        "bun test",
        _by_file_and_title(str, "--test-name-pattern"),
        lambda call, report, _: ([], ["--reporter=junit", f"--reporter-outfile={report}"]),
        stops=r"--bail([= ]\d+)?|--watch",
        record="--update-snapshots",
        format=ReportFormat(r'\A<\?xml[^>]*>\s*<testsuites name="bun test"', _read_bun),
    ),
    KnownRunner(
        "Angular",
        "ng test",
        _angular,
        lambda call, report, _: ([], ["--no-watch", "--reporters=junit", f"--output-file={report}"]),
        stops="--(no-)?watch(=true|=false)?",
    ),
    KnownRunner("node:test", r"(node|tsx)(?=.*\s--test(\s|$))", _node, _node_report, stops="--watch"),
    KnownRunner(
        "ava",
        "ava",
        _ava,
        lambda call, report, _: ([] if call.has("--tap|-t") else ["--tap"], [f"1>{report}"]),
        format=TAP,
        stops="--fail-fast|--watch|-w",
        record="--update-snapshots",
        omits=True,
    ),
    KnownRunner(
        "tap",
        "tap( run)?",
        lambda call, choice: _by_file(call, choice, ["--no-bail"]),
        lambda call, report, _: ([f"--output-file={report}"], []),
        stops="--bail|-b|--watch|-w",
        record="--snapshot",
    ),
)
