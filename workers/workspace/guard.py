"""Which files are tests, which are protected, and who may change what."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from pathspec import GitIgnoreSpec

from orchestrator.core.settings import FILE, INSTRUCTION_FILES
from workers.ecosystems import manifests
from workers.ecosystems.languages import ECOSYSTEMS

Writes = Literal["nothing", "tests", "code"]

GOVERNING = (f"/{FILE}", "/.greenloop/", *INSTRUCTION_FILES, ".claude/", ".gitattributes", ".gitmodules")
HOOKS = (".githooks/", ".husky/", ".pre-commit-config.yaml", "lefthook.yml")
CONFIGURATION = tuple(pattern for each in ECOSYSTEMS for pattern in each.protected)
_CONFIGURATION = GitIgnoreSpec.from_lines(CONFIGURATION)
_SHADOWS_THE_RUNNER = re.compile("|".join(each.shadows for each in ECOSYSTEMS))
_PROGRAM = re.compile(
    r"(?:^|[;&|(\n]|\brun )\s*(?:\w+=\S*\s+)*(?:(?:(?:ba)?sh|python[\d.]*|node)\s+(?:-\w\s+)*?)?([\w./][\w./-]*)"
)
_READS = {"make": ("Makefile", "makefile", "GNUmakefile"), "just": ("justfile", "Justfile")}


class Guard:
    def __init__(
        self, tests: Sequence[str], protected: Sequence[str], exact: Sequence[str], opened: Sequence[str] = ()
    ) -> None:
        """`tests` and `protected` are patterns. `exact` are paths, such as the list and the user's workflow.

        `opened` are paths too, but one with a `*` is a pattern for configuration files."""
        self.is_test = lru_cache(200_000)(GitIgnoreSpec.from_lines(tests).match_file)
        self._exact = set(exact)
        self._protected = GitIgnoreSpec.from_lines([*GOVERNING, *HOOKS, *CONFIGURATION, *protected])
        self._governing = GitIgnoreSpec.from_lines(GOVERNING)
        self._needs_a_person = GitIgnoreSpec.from_lines([*HOOKS, *protected])
        self._opened = set(filter(self.can_open, opened))
        self._opened_patterns = GitIgnoreSpec.from_lines(each for each in opened if "*" in each)

    def is_protected(self, path: str) -> bool:
        return path in self._exact or self._protected.match_file(path)

    def can_open(self, path: str) -> bool:
        """Whether a person may let the coder change the file. What governs the agents is never theirs to change."""
        return not (path in self._exact or self._governing.match_file(path) or ".git" in path.lower().split("/"))

    def can_configure(self, path: str) -> bool:
        """Whether a plan may open the file. Hooks, tests and what the user has protected are not configuration."""
        is_test = self.is_test(path) or posixpath.basename(path) == "conftest.py"
        is_closed = self._needs_a_person.match_file(path) or (is_test and not is_configuration(path))
        return self.can_open(path) and not is_closed

    def is_open(self, writes: Writes, path: str) -> bool:
        """Whether the file has been opened to this agent. Configuration among the tests is the test-maker's."""
        if writes != ("tests" if self.is_test(path) else "code"):
            return False
        if path in self._opened:
            return True
        configures = is_configuration(path) or manifests.has_settings(path)
        return configures and self._opened_patterns.match_file(path) and self.can_configure(path)

    def refusal(self, writes: Writes, path: str, old: bytes | None, new: bytes | None) -> str | None:
        """Why this change to a file is not allowed, or None if it is."""
        if writes == "nothing":
            return "this step changes no files"
        opened = self.is_open(writes, path)
        if (self.is_protected(path) and not opened) or ".git" in path.lower().split("/"):
            return "it is protected"
        if old is None and _SHADOWS_THE_RUNNER.search(path):
            return "it would shadow the test runner"
        if writes == "tests" and not self.is_test(path):
            return "it is outside the test paths"
        if writes == "code" and (self.is_test(path) or path.rpartition("/")[2] == "conftest.py"):
            return "it is a test path"
        if not opened and (changed := manifests.protected_change(path, old, new)):
            return f"its {changed} is the test runner's configuration, which is protected"
        return None


def is_configuration(path: str) -> bool:
    """Whether the whole file is a runner's or a checker's configuration."""
    return _CONFIGURATION.match_file(path)


def scripts_of(commands: Sequence[str]) -> set[str]:
    """The paths that these shell commands would run as programs, were they files of the repository."""
    programs = {posixpath.normpath(word) for command in commands for word in _PROGRAM.findall(command)}
    return {path for program in programs for path in _READS.get(program, (program,))}


@lru_cache(32)
def guard_for(
    tests: tuple[str, ...], protected: tuple[str, ...], exact: tuple[str, ...], opened: tuple[str, ...] = ()
) -> Guard:
    return Guard(tests, protected, exact, opened)
