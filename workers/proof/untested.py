"""The parts of a change that a run of the suite does not reach: test files that it never collects, and other projects
in the same repository."""

import posixpath
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from orchestrator.core.evidence import stem
from orchestrator.core.suites import every_suite, suite_of_test
from workers.ecosystems.detect import suites_of_file
from workers.ecosystems.ecosystem import Ecosystem
from workers.ecosystems.languages import ECOSYSTEMS
from workers.ecosystems.layout import SAMPLED, is_for_a_runner
from workers.ecosystems.locating_tests import (
    dotted,
    functions,
    holds_tests,
    is_prose,
    is_source,
    looks_like_a_test,
    own_name,
)
from workers.ecosystems.manifests import is_manifest
from workers.ecosystems.reports import Report
from workers.proof.task_kinds import OF_THE_DOCS
from workers.workspace.workspace import WorkspaceFactory

_DATA = re.compile(r"(^|/)(_*fixtures?_*|test_?data|__mocks__|node_modules|vendor)/")
_PERHAPS_DATA = re.compile(r"(^|/)(data|samples?|resources)/")
_ASSERTS = re.compile(r"(?i)assert|expect|should|\braises\b|\bt\.(Fatal|Error)")


@dataclass(frozen=True)
class Reach:
    factory: WorkspaceFactory
    tree: str
    report: Report

    def uncollected(self, paths: Iterable[str]) -> list[str]:
        """The files that hold tests of which none ran. Helpers that other tests import are not meant to."""
        return [
            path
            for path, text in self._texts(filter(is_source, paths)).items()
            if holds_tests(path, text)
            and (looks_like_a_test(path) or (_ASSERTS.search(text) and not _PERHAPS_DATA.search(path)))
            and not self._ran(path, text)
            and not self._is_imported(path)
        ]

    def uncollected_functions(self, paths: Iterable[str]) -> list[str]:
        """The new test functions that did not run, in Python files that did."""
        names = set(map(own_name, self.report.outcomes))
        texts = self._texts(path for path in paths if path.endswith(".py") and self._ids_by_file.get(path))
        return [
            f"{path}::{function}"
            for path, text in texts.items()
            for function in sorted(functions(text).keys() - functions(self.factory.clone.text(self.factory.base, path)))
            if (name := function.rpartition(".")[2]).startswith("test") and name not in names
            if not re.search(rf"fixture.*\n\s*(async )?def {name}\b|(?<!def )\b{name}\b", text)
        ]

    def untested_projects(self, paths: Iterable[str]) -> list[str]:
        """In words, each project that owns one of these files, and that the test command does not test."""
        found: dict[str, None] = {}
        paths = [path for path in paths if not (is_prose(path) or _is_of_the_docs(path))]
        owners = set(map(self._owners, paths))
        for folder, names in sorted(owners):
            ecosystems = [each for each in ECOSYSTEMS if each.name in names]
            if ecosystems and all(self._is_untested(folder, each) for each in ecosystems):
                found[f"the {ecosystems[0].name} project in {folder or 'the root folder'}"] = None
        for suite in every_suite(self.factory.settings):
            if not suite.tests.detected.left_out:
                continue
            for used in suite.tests.detected.uses:
                if any(path.startswith(f"{used}/") for path in paths):
                    found[f"{used}/, on which {suite.prefix} depends"] = None
        return [*found]

    @cached_property
    def _manifests(self) -> dict[str, set[str]]:
        """The folders of each ecosystem's projects."""
        files = [path for path in self.factory.clone.files(self.tree) if not self.factory.guard.is_test(path)]
        names = {path: posixpath.basename(path) for path in files}
        return {
            each.name: {path.removesuffix(name) for path, name in names.items() if name in each.project_files}
            for each in ECOSYSTEMS
        }

    def _folder(self, path: str, ecosystem: Ecosystem) -> str:
        return max(filter(path.startswith, self._manifests[ecosystem.name]), key=len, default="")

    def _owners(self, path: str) -> tuple[str, tuple[str, ...]]:
        """The folder and ecosystems that own a file: the nearest project of its language, or else the nearest."""
        fitting = [each for each in ECOSYSTEMS if each.is_source(path)]
        folder = max((self._folder(path, each) for each in fitting or ECOSYSTEMS), key=len)
        owners = fitting or [each for each in ECOSYSTEMS if folder in self._manifests[each.name]]
        return folder, tuple(each.name for each in owners)

    def _is_untested(self, folder: str, ecosystem: Ecosystem) -> bool:
        if any(_tests_project(check, folder, ecosystem) for check in self.factory.settings.tests.checks):
            return False
        is_project = folder in self._manifests[ecosystem.name]
        own = [path for path in self._test_files(ecosystem) if self._folder(path, ecosystem) == folder]
        if tests := self._with_tests(path for path in own if is_project or not self.factory.guard.is_test(path)):
            return not self._any_ran(tests)
        if here := [
            each for each in every_suite(self.factory.settings_at(self.tree)) if each.root and each.prefix == folder
        ]:
            return all(each.tests.detected.left_out for each in here)
        # A library of the tested language, or an extension in Rust, is tested through the code that uses it.
        if not folder or not self.report.outcomes or ecosystem.extends_others:
            return False
        return not self._any_ran(self._with_tests(self._test_files(ecosystem)))

    def _test_files(self, ecosystem: Ecosystem) -> list[str]:
        matches = re.compile(ecosystem.test_files).fullmatch
        return [path for path in self.factory.clone.files(self.tree) if matches(path) and not may_be_data(path)]

    def _with_tests(self, paths: Iterable[str]) -> dict[str, str]:
        # Those that the report names come first, as the sample is to find one that ran.
        likely = sorted(paths, key=lambda path: (not self._ids_by_file.get(path), not looks_like_a_test(path)))
        return {path: text for path, text in self._texts(likely[:SAMPLED]).items() if is_for_a_runner(path, text)}

    def _any_ran(self, texts: dict[str, str]) -> bool:
        return any(self._ran(path, text) for path, text in texts.items())

    def _texts(self, paths: Iterable[str]) -> dict[str, str]:
        return {path: each.decode(errors="replace") for path, each in self.factory.clone.read(self.tree, paths).items()}

    @cached_property
    def _ids_by_file(self) -> dict[str, list[str]]:
        """The ids by the file that they name, or under "". A runner may count from a folder below the root."""
        exact, below = {}, dict[str, list[str]]()
        for path in filter(is_source, self.factory.clone.files(self.tree)):
            parts = dotted(path).split(".")
            exact[".".join(parts)] = [path]
            for start in range(1, len(parts) - (not path.endswith(".py"))):
                below.setdefault(".".join(parts[start:]), []).append(path)
        found: dict[str, list[str]] = {path: [path] for path in self.report.files}
        for id in dict.fromkeys(map(stem, self.report.outcomes)):
            parts = dotted(id.partition("::")[0]).split(".")
            places = (".".join(parts[:end]) for end in range(len(parts), 0, -1))
            for path in next(filter(None, (exact.get(each) or below.get(each) for each in places)), None) or [""]:
                found.setdefault(path, []).append(id)
        return found

    def _ran(self, path: str, text: str) -> bool:
        if self._ids_by_file.get(path):
            return True
        suites = self.factory.suites_at(self.tree)
        if any(suites_of_file(suites, each) == suites_of_file(suites, path) for each in self.report.files):
            return False
        unplaced = self._ids_by_file.get("", ()) if re.search(r"\.(py|[cm]?[jt]sx?)$", path) else self.report.outcomes
        if len(suites) > 1:
            owners = suites_of_file(suites, path)
            unplaced = [id for id in unplaced if suite_of_test(suites, id) in owners]
        names = {own_name(id).partition("(")[0] for id in unplaced}
        return any(name in text and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for name in names if name)

    def _is_imported(self, path: str) -> bool:
        name = re.escape(re.sub(r"\.\w+$", "", posixpath.basename(path)))
        pattern = rf"(import|require|extends|mod) ?.*[^[:alnum:]_]{name}([^[:alnum:]_]|$)|from \S*{name} import"
        importers = self.factory.clone.grep(self.tree, pattern, "-E")
        is_helper = not looks_like_a_test(path)
        return is_helper and any(each != path and self.factory.guard.is_test(each) for each in importers)


def is_data(path: str) -> bool:
    """Whether the file lies in a folder of fixtures, where a test file may be what is tested."""
    return _DATA.search(path) is not None


def may_be_data(path: str) -> bool:
    return is_data(path) or _PERHAPS_DATA.search(path) is not None


def _is_of_the_docs(path: str) -> bool:
    return bool(OF_THE_DOCS.search(path)) and not (is_source(path) or is_manifest(path))


def _tests_project(check: str, folder: str, ecosystem: Ecosystem) -> bool:
    starts_tests = re.search(ecosystem.starts_tests, check)
    if not folder:
        return bool(starts_tests) and not re.search(r"\bcd |--prefix|--dir\b|--cwd|\s-C ", check)
    names_it = re.search(rf"(?<![\w-]){re.escape(folder.rstrip('/'))}(?![\w-])", check)
    return bool(names_it and (starts_tests or re.search(r"\bmake\b.*\btest\b", check)))
