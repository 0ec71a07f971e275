"""`Ecosystem`: all that greenloop needs to know of one language, and the parts that one is written with."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from workers.ecosystems.runners import KnownRunner

T = TypeVar("T")
# A comment begins after a space, which keeps the end of a regular expression, such as /\//, from passing for one.
_STRING_OR_COMMENT = re.compile(
    rb"""("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|`(?:\\.|[^`\\])*`|//go:.*)|(?<!\S)(?://.*|/\*(?s:.*?)\*/)"""
)


@dataclass(frozen=True)
class Project:
    """The files of a tree, as detection reads them."""

    files: Collection[str]
    read: Callable[[str], str]

    def has(self, pattern: str) -> bool:
        return any(map(re.compile(pattern).fullmatch, self.files))

    def text(self, path: str) -> str:
        return self.read(path).removeprefix("\ufeff") if path in self.files else ""


When = Callable[[Project], bool]


@dataclass(frozen=True)
class DetectedCommand:
    """A shell command, and the projects that it is for."""

    name: str
    when: When
    command: str | Callable[[Project], str]


@dataclass(frozen=True)
class Remedy:
    """Something to add to a suite's detected settings."""

    name: str
    """Ends the sentence "The tests run with"."""
    before: str = ""
    """A command for the start of the set-up."""
    after: str = ""
    """One for its end."""
    services: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    env_file: str = ""
    """The file, such as `.env.example`, that `env` is taken from. A task may change it."""


def without_c_comments(source: bytes) -> bytes:
    return _lines(_STRING_OR_COMMENT.sub(lambda found: found[1] or b"", source))


def without_hash_comments(source: bytes) -> bytes:
    return _lines(re.sub(rb"(?m)^\s*#(?!!).*", b"", source))


@dataclass(frozen=True, kw_only=True)
class Toolchain:
    """Where a language's tools keep what they fetch and build. In variables, `{work}` is the work tree, `{tools}` is
    the workspace's folder for tools, and `{cache}` is the download cache, which only set-up may use."""

    variables: Mapping[str, str] = field(default_factory=dict)
    """For every command. The home folder lasts for one command, so nothing may be kept there."""
    setup_variables: Mapping[str, str] = field(default_factory=dict)
    offline_variables: Mapping[str, str] = field(default_factory=dict)
    """For every command but set-up."""
    index_variables: Sequence[str] = ()
    """The worker's own variables that name a package index. Set-up is given them, and may reach their hosts."""
    before_setup: str = ""
    programs: Sequence[str] = ()
    """Folders to put on PATH."""
    environments: Sequence[str] = ()
    """The names of folders that set-up installs packages into. They are read-only to short runs."""
    scratch: Sequence[str] = ()
    """Folders inside an environment that tools insist on writing to."""
    bookkeeping: Sequence[str] = ()
    """What else set-up leaves in the work tree that stays right when the source changes."""
    downloads: Sequence[str] = ()
    """The folders in `{tools}` that hold only what was fetched, and so outlast a fresh set-up."""
    slow_caches: Sequence[str] = ()
    """The folders in `{cache}` that are slow to fill through a proxy. An unreviewed set-up starts with a copy."""
    compiler_caches: Sequence[str] = ()
    """Folders of the work tree that outlast it too."""
    own_builds: Callable[[Mapping[str, bytes]], Sequence[str]] = lambda manifests: ()
    """From the manifests, patterns for what in those caches must go, as it was built from the project's source."""
    build_output: Sequence[str] = ()
    """Patterns, as in .gitignore, for files that never enter a patch."""
    output_marks: Sequence[str] = ()
    """Files that mark a folder such as `build` or `target` as a tool's output."""


@dataclass(frozen=True, kw_only=True)
class Ecosystem:
    """One language with its tools. The fields with no default are those that the evidence depends on.

    Fields that hold text are regular expressions, unless they say otherwise."""

    name: str
    rank: int = 50
    """Where several ecosystems fit a repository, the lowest rank that has tests is taken."""

    # Recognising a project and its files.
    when: When
    project_files: Sequence[str]
    """The names of the files that make a folder a project."""
    manifests: str
    """Matches the name of a file whose change calls for a new environment."""
    lock_files: str = "(?!)"
    """Matches the name of a manifest that set-up brings up to date."""
    needed_locks: Mapping[str, str] = field(default_factory=dict)
    """For a manifest's name, the lock file that must land beside it even if the project has none yet."""
    source: str
    """Is found in the path of a source file."""
    test_files: str
    """Matches the path of a file that shows the project to have tests."""
    declares_tests: str
    """Is found in the text of a file that defines a test."""
    paths: Sequence[str] | Callable[[Project], Sequence[str]]
    """Patterns, as in .gitignore, for the tests and their data: what the coder does not see."""
    extends_others: bool = False
    """Whether a project may be an extension module, which is tested from another language."""

    # Commands. Of `setups`, `commands` and `recorders` the first that fits is taken, and of the others all that fit.
    setups: Sequence[DetectedCommand]
    commands: Sequence[DetectedCommand]
    """Each runs the tests, writes a report to `{report}`, and exits as the runner does."""
    gates: Sequence[DetectedCommand] = ()
    """Checks that must pass, as they are part of the project's own test command."""
    checks: Sequence[DetectedCommand] = ()
    recorders: Sequence[DetectedCommand] = ()
    """Each records snapshots."""
    remedies: Callable[[Project, str], Iterable[Remedy]] = lambda project, said: ()
    """From the errors of the set-up or the tests on the base, what to try adding."""
    starts_tests: str
    """Is found in a shell command that runs this language's tests."""
    runners: Sequence[KnownRunner] = ()
    """The runners that take a filter, or write a report that is not JUnit XML."""
    toolchain: Toolchain = field(default_factory=Toolchain)

    # Evidence.
    canary: Callable[[str, str], str]
    """From a test file's path and text, the source of a failing test to add to it, with `{name}` in its name."""
    canary_position: Callable[[bytes], int] = len
    protected: Sequence[str]
    """Patterns, as in .gitignore, for the configuration of runners and checkers, which no agent may change."""
    named_settings: Callable[[Project], Sequence[str]] = lambda project: ()
    """The files of such configuration that the project's test command names."""
    protected_keys: Mapping[str, Callable[[str], Mapping[str, Any]]] = field(default_factory=dict)
    """For the name of a file that holds both such settings and dependencies, what reads the settings from its text."""
    shadows: str = "(?!)"
    """Is found in the path of a new file that would be loaded in place of the runner."""
    code_is_missing: str
    """Is found in the error of a test that needs code which is not written yet."""
    code_of: Callable[[bytes], str | bytes] = without_c_comments
    """A source file less its comments and layout."""

    def is_source(self, path: str) -> bool:
        return re.search(self.source, path) is not None


def pick(document: Any, keys: Sequence[str]) -> dict[str, Any]:
    """The value of each dotted key in a parsed document, or None."""
    picked = {}
    for key in keys:
        value = document
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        picked[key] = value
    return picked


def _lines(source: bytes) -> bytes:
    return b"\n".join(filter(None, map(bytes.strip, source.splitlines())))


def always(project: Project) -> bool:
    return True


def has(pattern: str) -> When:
    return lambda project: project.has(pattern)


def says(pattern: str, *paths: str) -> When:
    return lambda project: any(re.search(pattern, project.text(path), re.MULTILINE) for path in paths)


def either(*conditions: When) -> When:
    return lambda project: any(when(project) for when in conditions)


def spelled(value: T | Callable[[Project], T], project: Project) -> T:
    return value(project) if callable(value) else value


def fitting(commands: Sequence[DetectedCommand], project: Project) -> Iterator[str]:
    return (spelled(each.command, project) for each in commands if each.when(project))
