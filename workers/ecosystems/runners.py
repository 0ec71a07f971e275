"""The test runners that greenloop knows by their command lines, and the options that it adds to a call of one.

Options are only added. The exceptions are flags that end a run at its first failure, keep it from ending, or send the
report elsewhere."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\([^()]*\)""")
_OPERATOR = re.compile(r"&&|\|\||[;|\n]|(?<![<>])&(?!>)")
_END_OF_WORDS = re.compile(r"\s+(?:\d?[<>]|&>|#)|\s*[)>]|\s*$")
_JS_FILE = re.compile(r"\.[cm]?[jt]sx?$")
_CHECKER = re.compile(
    r"(npx |pnpm (exec )?|yarn )?(eslint|xo|(ts-|semi)?standard|prettier|biome|oxlint|stylelint|jshint|tslint|tsd|"
    r"markdownlint[\w-]*|publint|attw|knip|(vue-)?tsc(?=.* --noEmit\b))(\s|$)"
)
_NO_RUNNER = re.compile(r"(echo|rm|rimraf|cp|mv|mkdir|cd|tsc)(\s|$)")


@dataclass(frozen=True)
class Choice:
    """Which tests to run. A runner that cannot be told runs more, and never fewer."""

    files: Sequence[str] = ()
    tests: Sequence[str] = ()
    """The ids in `files` that matter. With these, a runner that shares one process still loads every test file."""
    without: Sequence[str] = ()
    """Ids whose failure is not to decide the exit status."""


@dataclass(frozen=True)
class Invocation:
    """One simple command of a shell line that starts a runner, cut where options can go."""

    program: str
    """Up to the runner's name, with variables and wrappers."""
    arguments: str
    rest: str
    """Redirections."""
    root: Path

    def has(self, flags: str) -> bool:
        return re.search(rf"\s({flags})([=\s]|$)", self.arguments) is not None

    def less(self, flags: str) -> "Invocation":
        arguments = self.arguments
        for flag in reversed([*re.finditer(rf"\s(?:{flags})(?=\s|$)", masked(arguments))]):
            arguments = arguments[: flag.start()] + arguments[flag.end() :]
        return replace(self, arguments=arguments)


Options = tuple[list[str], list[str]]
"""Shell words to put straight after the program, and after its own arguments."""


@dataclass(frozen=True)
class KnownRunner:
    name: str
    program: str
    choose: Callable[[Invocation, Choice], Options]
    report: Callable[[Invocation, str, Path], Options] | None = None
    """Has it write a report to a file, given as a shell word. greenloop's own reporters lie in the folder."""
    stops: str = "(?!)"
    """The flags that are taken out. None of them leaves a value behind."""
    record: str = ""
    omits: bool = False
    """Whether a deselected test is absent from the report, in place of being reported as skipped."""

    def call_in(self, link: str, root: Path = Path()) -> Invocation | None:
        bare = masked(link)
        found = re.search(rf"(?:^|(?<=[\s/(]))(?:{self.program})(?=[\s)]|$)", bare)
        if not found or is_checker(link) or _NO_RUNNER.match(link.strip()):
            return None
        end = _END_OF_WORDS.search(bare, found.end())
        assert end
        return Invocation(link[: found.end()], link[found.end() : end.start()], link[end.start() :], root)

    def spelled(self, call: Invocation, *options: Options) -> str:
        arguments = call.less(self.stops).arguments
        first, last = ("".join(f" {word}" for each in options for word in each[side]) for side in (0, 1))
        return f"{call.program}{first}{arguments}{last}{call.rest}"


def masked(line: str) -> str:
    """The line with what is quoted blanked out, at the same length."""
    return _QUOTED.sub(lambda quoted: "_" * len(quoted[0]), line)


def links(line: str) -> Iterator[tuple[str, str]]:
    """Each simple command of a shell line, with the operator that follows it."""
    at = 0
    for operator in _OPERATOR.finditer(masked(line)):
        yield line[at : operator.start()], operator[0]
        at = operator.end()
    yield line[at:], ""


def is_checker(link: str) -> bool:
    return _CHECKER.match(link.strip()) is not None


def runner_of(link: str, root: Path = Path()) -> tuple[KnownRunner, Invocation] | None:
    return next(((runner, call) for runner in RUNNERS if (call := runner.call_in(link, root))), None)


def title(id: str) -> str:
    """What a runner's filter by name sees of a test: no file, package or module."""
    return id.partition("::")[2] or id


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
    if call.has("-g|--grep|-f|--fgrep") or not (choice.tests or choice.without):
        return [], ["--no-bail"]
    pattern = shlex.quote(_js_pattern([*map(title, choice.tests)])) if choice.tests else _all_but(choice.without)
    return [], ["--no-bail", f"--grep={pattern}"]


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


def _go(call: Invocation, choice: Choice) -> Options:
    def functions(ids: Sequence[str]) -> str:
        return "|".join(dict.fromkeys(re.sub(r"\W.*", "", title(id)) for id in ids))

    if choice.tests:
        return [f"-run='{functions(choice.tests)}'"], []
    # Go has had -skip since 1.20.
    skip = f"$(go help testflag | grep -q -e -skip && echo '-skip=^({functions(choice.without)})$')"
    return [skip] if choice.without and not call.has("-skip") else [], []


def _cargo(call: Invocation, choice: Choice) -> Options:
    words = [*map(title, choice.tests), *(word for id in choice.without for word in ("--exact", "--skip", title(id)))]
    words = [word for at, word in enumerate(words) if word != "--exact" or at == 0]
    return [], [*([] if call.has("--") or not words else ["--"]), *map(shlex.quote, words)]


def _maven(call: Invocation, choice: Choice) -> Options:
    classes = ",".join(PurePosixPath(path).stem for path in choice.files)
    if not choice.tests or call.has(r"-Dtest"):
        return [], []
    return [f"-Dtest={shlex.quote(classes)}", "-DfailIfNoTests=false", "-Dsurefire.failIfNoSpecifiedTests=false"], []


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
    ),
    KnownRunner(
        "mocha",
        r"_?mocha(\.js)?|ts-mocha",
        _mocha,
        lambda call, report, _: ([], ["--reporter=xunit", f"--reporter-option=output={report}"]),
        stops="-b|--bail|-w|--watch",
        omits=True,
    ),
    KnownRunner("node:test", r"(node|tsx)(?=.*\s--test(\s|$))", _node, _node_report, stops="--watch"),
    KnownRunner("go test", "go test", _go, stops="-failfast", omits=True),
    KnownRunner("cargo test", "cargo test", _cargo, omits=True),
    KnownRunner("Surefire", "mvnw?", _maven),
)
"""pytest is not among them: it takes options from its environment, wherever it is called."""
