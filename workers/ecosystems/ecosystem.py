"""The shape of an entry in the table of ecosystems."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Project:
    files: Collection[str]
    read: Callable[[str], str]

    def has(self, pattern: str) -> bool:
        return any(map(re.compile(pattern).fullmatch, self.files))

    def text(self, path: str) -> str:
        return self.read(path).removeprefix("\ufeff") if path in self.files else ""


When = Callable[[Project], bool]


@dataclass(frozen=True)
class DetectedCommand:
    name: str
    when: When
    command: str | Callable[[Project], str]


@dataclass(frozen=True)
class Ecosystem:
    """Of the installers, runners and recorders, the first that fits is taken. Of the checks, all that fit."""

    name: str
    when: When
    manifests: Sequence[str]
    """The names of the files that make a folder a project of this kind."""
    source: str
    """Is found in the name of one of its source files."""
    tested: str
    """Matches a file that shows the project to have tests of this kind."""
    paths: Sequence[str] | Callable[[Project], Sequence[str]]
    installers: Sequence[DetectedCommand]
    runners: Sequence[DetectedCommand]
    checks: Sequence[DetectedCommand] = ()
    gates: Sequence[DetectedCommand] = ()
    """Checks that must pass beside the detected runner, as they are part of the project's own test command."""
    recorders: Sequence[DetectedCommand] = ()
    extends_others: bool = False
    """Whether a project of this kind may be an extension module, which is tested from another language."""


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


def fitting(tools: Sequence[DetectedCommand], project: Project) -> Iterator[str]:
    return (spelled(tool.command, project) for tool in tools if tool.when(project))
