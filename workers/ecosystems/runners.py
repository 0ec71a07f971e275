"""`KnownRunner`: a test runner that greenloop recognises in a shell line, and gives options to.

Options are only added. The exceptions are flags that end a run at its first failure, keep it from ending, or send the
report elsewhere, and in a run of chosen files, the command's own list of files."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from orchestrator.core.evidence import Outcome

_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|\$\([^()]*\)""")
_OPERATOR = re.compile(r"&&|\|\||[;|\n]|(?<![<>])&(?!>)")
_END_OF_WORDS = re.compile(r"\s+(?:\d?[<>]|&>|#)|\s*[)>]|\s*$")
_PATH_OF = re.compile(r"\$\((?:yarn bin|which|command -v) ([\w-]+)\)")
_DOTENV = re.compile(r"(\bdotenv(?: +-[ecv] +\S+)*) +(?![\s-]|.* -- )")
"""dotenv keeps for itself every option that does not follow `--`."""
_NO_RUNNER = re.compile(r"(echo|rm|rimraf|cp|mv|mkdir|cd|tsc|(.*[ /])?pytest)(\s|$)")


@dataclass(frozen=True)
class Choice:
    """Which tests to run. A runner that cannot be told runs more, and never fewer."""

    files: Sequence[str] = ()
    tests: Sequence[str] = ()
    """The ids in `files` that matter. With these, a runner that shares one process still loads every test file."""
    without: Sequence[str] = ()
    """Ids whose failure is not to decide the exit status."""
    spared: Sequence[str] = ()
    """Ids in `files` that need not run. They are no part of the run's report if the runner calls them skipped."""
    explains: bool = True
    """False if only the outcomes matter, and not why a test fails."""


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

    def text(self, path: str) -> str:
        """A file of the project, or nothing. This runs outside the sandbox, so it follows no link out of the tree."""
        file = self.root / path
        is_inside = file.is_file() and file.resolve().is_relative_to(self.root.resolve())
        return file.read_text(errors="replace") if is_inside else ""


class Narrowed(NamedTuple):
    """Options that stand in for the command's own list of files."""

    first: list[str]
    last: list[str]
    arguments: str
    """The command's arguments without that list."""


Options = tuple[list[str], list[str]] | Narrowed
"""Shell words to put straight after the program, and after its own arguments."""


class Case(NamedTuple):
    """One test's result in a report. An id is its file or class, `::`, and its title."""

    id: str
    outcome: Outcome
    body: str = ""
    message: str = ""
    file: str = ""


class ReportFormat(NamedTuple):
    """A report that is not JUnit XML: a pattern that is found in its text, and what reads that."""

    sign: str
    read: Callable[[str], Iterator[Case]]


@dataclass(frozen=True)
class KnownRunner:
    name: str
    program: str
    """Matches the words that start it."""
    choose: Callable[[Invocation, Choice], Options] = lambda call, choice: ([], [])
    report: Callable[[Invocation, str, Path], Options] | None = None
    """Has it write a report to a file, given as a shell word. greenloop's own reporters lie in the folder."""
    format: ReportFormat | None = None
    stops: str = "(?!)"
    """The flags that are taken out. None of them leaves a value behind."""
    record: str = ""
    """The options with which it records snapshots."""
    omits: bool = False
    """Whether a deselected test is absent from the report, in place of being reported as skipped."""

    def call_in(self, link: str, root: Path = Path()) -> Invocation | None:
        bare = masked(link)
        # `$(yarn bin jest)` is the path of the program.
        named = _PATH_OF.sub(lambda path: path[1].rjust(len(path[0])), link)
        found = re.search(rf"(?:^|(?<=[\s/(]))(?:{self.program})(?=[\s)]|$)", masked(named))
        if not found or _NO_RUNNER.match(link.strip()):
            return None
        end = _END_OF_WORDS.search(bare, found.end())
        assert end
        return Invocation(link[: found.end()], link[found.end() : end.start()], link[end.start() :], root)

    def spelled(self, call: Invocation, *options: Options) -> str:
        own = next((each.arguments for each in options if isinstance(each, Narrowed)), call.arguments)
        arguments = replace(call, arguments=own).less(self.stops).arguments
        first, last = ("".join(f" {word}" for each in options for word in each[side]) for side in (0, 1))
        return _DOTENV.sub(r"\1 -- ", call.program) + f"{first}{arguments}{last}{call.rest}"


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


def runner_of(link: str, runners: Sequence[KnownRunner], root: Path = Path()) -> tuple[KnownRunner, Invocation] | None:
    return next(((runner, call) for runner in runners if (call := runner.call_in(link, root))), None)


def title(id: str) -> str:
    """What a runner's filter by name sees of a test: no file, package or module."""
    return id.partition("::")[2] or id
