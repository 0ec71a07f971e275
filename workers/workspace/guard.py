"""Which files are tests, which are protected, and who may change what."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal

from pathspec import GitIgnoreSpec

from orchestrator.core.settings import FILE, INSTRUCTION_FILES
from workers.ecosystems import manifests

Writes = Literal["nothing", "tests", "code"]

GOVERNING = (f"/{FILE}", "/.greenloop/", *INSTRUCTION_FILES, ".claude/", ".gitattributes", ".gitmodules")
HOOKS = (".githooks/", ".husky/", ".pre-commit-config.yaml", "lefthook.yml")
RUNNER_CONFIGURATION = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "tox.ini", "tox.toml", "noxfile.py"),
    *("jest.config.*", "vitest.config.*", "vitest.workspace.*", "vite.config.*", ".mocharc*", ".npmrc"),
    *("/.cargo/", "/.config/nextest.toml", "/.mvn/", "jest.setup.*", "vitest.setup.*", "setupTests.*"),
    *(".c8rc*", ".nycrc*", "nyc.config.*"),
)
CHECK_CONFIGURATION = (
    *("ruff.toml", ".ruff.toml", "mypy.ini", ".mypy.ini", "pyrightconfig.json", ".flake8", ".pylintrc", ".coveragerc"),
    *(
        "eslint.config.*",
        ".eslintrc*",
        ".eslintignore",
        ".golangci.*",
        ".prettierrc*",
        "prettier.config.*",
        ".prettierignore",
    ),
    *("rustfmt.toml", ".rustfmt.toml", "clippy.toml", ".clippy.toml", "checkstyle.xml", "commitlint.config.*"),
)
_SHADOWS_THE_RUNNER = re.compile(
    r"^((src|tests?)/)?(pytest|_pytest|pluggy|iniconfig|py|unittest|xml|xdist)((/__init__)?\.(pyc?|(.*\.)?so))?$"
    r"|(^|/)(site|user)customize\b|^(src/)?[^/]*\.pth$|\.(dist|egg)-info/|(^|/)node_modules(/|$)|^\.venv(/|$)"
)
_PROGRAM = re.compile(
    r"(?:^|[;&|(\n]|\brun )\s*(?:\w+=\S*\s+)*(?:(?:(?:ba)?sh|python[\d.]*|node)\s+(?:-\w\s+)*?)?([\w./][\w./-]*)"
)
_READS = {"make": ("Makefile", "makefile", "GNUmakefile"), "just": ("justfile", "Justfile")}


class Guard:
    def __init__(
        self, tests: Sequence[str], protected: Sequence[str], exact: Sequence[str], opened: Sequence[str] = ()
    ) -> None:
        """`exact` are paths, not patterns: the list, a design, the user's workflow and its prompts."""
        self.is_test = lru_cache(200_000)(GitIgnoreSpec.from_lines(tests).match_file)
        self._exact = set(exact)
        self._protected = GitIgnoreSpec.from_lines(
            [*GOVERNING, *HOOKS, *RUNNER_CONFIGURATION, *CHECK_CONFIGURATION, *protected]
        )
        self._governing = GitIgnoreSpec.from_lines(GOVERNING)
        self._opened = set(filter(self.can_open, opened))

    def is_protected(self, path: str) -> bool:
        return path in self._exact or self._protected.match_file(path)

    def can_open(self, path: str) -> bool:
        """Whether a person may let the coder change it. What governs the agents is never theirs to change."""
        return not (path in self._exact or self._governing.match_file(path) or ".git" in path.lower().split("/"))

    def is_open(self, writes: Writes, path: str) -> bool:
        return writes == "code" and path in self._opened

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


def scripts_of(commands: Sequence[str]) -> set[str]:
    """The paths that these shell commands would run as programs, were they files of the repository."""
    programs = {posixpath.normpath(word) for command in commands for word in _PROGRAM.findall(command)}
    return {path for program in programs for path in _READS.get(program, (program,))}


@lru_cache(32)
def guard_for(
    tests: tuple[str, ...], protected: tuple[str, ...], exact: tuple[str, ...], opened: tuple[str, ...] = ()
) -> Guard:
    return Guard(tests, protected, exact, opened)
