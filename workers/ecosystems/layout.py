"""Finds the projects of a repository: which folders hold one, in which language, and how they belong together."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import islice

from workers.ecosystems.conventions import COMPOSE_FILE, WORKFLOW
from workers.ecosystems.ecosystem import Ecosystem, Project
from workers.ecosystems.languages import ECOSYSTEMS
from workers.ecosystems.locating_tests import holds_tests
from workers.ecosystems.workspaces import Relation, Workspaces, with_files, workspaces_of

_NO_PROJECT = re.compile(
    r"(?i)(^|/)(\.[^/]+|_*(tests?|fixtures?|mocks|snapshots)_*|test_?data|node_modules|_?vendor(ed)?|third[-_]?party"
    r"|site-packages|venv|[^/]*\{\{[^/]*)/"
)
"""Folders whose manifests are data, or someone else's."""
_ASIDE = re.compile(
    r"(?i)(^|/)(docs?|documentation|website|examples?|samples?|demos?|templates?|playgrounds?|bench(es|marks?)?|fuzz"
    r"|([^/]*[-_])?e2e([-_][^/]*)?|cypress|playwright|dist|build)/"
)
"""Folders whose projects are no part of the product, unless a workspace names them."""
_DRIVES_A_BROWSER = re.compile(r"""["']@playwright/test["']|\bcy\.(visit|mount|get)\(|\{ *page\b[^}\n]*\}\) *=>""")
_VERSION_FILES = (".nvmrc", ".node-version", ".tool-versions")
"""Those that hold for the folders below too."""
SAMPLED = 20
"""How many of a project's test files are read, to tell whether it has tests that run."""


@dataclass
class Place:
    """One project: a folder and a language."""

    root: str
    ecosystem: Ecosystem
    project: Project
    """Its files, by their paths from `root`."""
    workspace: "Place | None" = None
    """The project that installs this one's packages."""
    inner: list["Place"] = field(default_factory=list)
    """The projects of the same language in folders below, which have suites of their own."""

    @property
    def prefix(self) -> str:
        return f"{self.root}/" if self.root else ""

    def test_files(self, less: Collection[str] = ()) -> Iterator[str]:
        """Its test files, outside its inner projects and the folders `less`."""
        others = tuple(each.removeprefix(self.prefix) for each in (*less, *(each.prefix for each in self.inner)))
        matches = re.compile(self.ecosystem.test_files).fullmatch
        return (path for path in self.project.files if matches(path) and not path.startswith(others))

    def has_tests(self, less: Collection[str] = ()) -> bool:
        return any(self.test_files(less))

    def needs_a_runner(self) -> bool:
        """False if its test files are only for a browser or a type checker."""
        return any(is_for_a_runner(path, self.project.text(path)) for path in islice(self.test_files(), SAMPLED))


def is_for_a_runner(path: str, text: str) -> bool:
    """Whether a file holds tests that a suite is expected to run, which those that drive a browser are not."""
    return holds_tests(path, text) and not _DRIVES_A_BROWSER.search(text)


def below(project: Project, root: str) -> Project:
    """The files of one folder, as a project."""
    prefix = f"{root}/"
    files = dict.fromkeys(path.removeprefix(prefix) for path in project.files if path.startswith(prefix))
    return Project(files, lambda path: project.read(prefix + path)) if root else project


def main_ecosystem(project: Project) -> Ecosystem | None:
    # A manifest for tooling alone, such as a package.json that only installs a formatter, has no tests to show.
    candidates = [each for each in ECOSYSTEMS if each.when(project)]
    return next((each for each in candidates if project.has(each.test_files)), next(iter(candidates), None))


def find_places(project: Project, given: Sequence[str] = ()) -> list[Place]:
    """The projects that get a suite, outer ones first, and in each folder the main one first.

    `given` are the folders for which greenloop.toml has suites."""
    places = [place for ecosystem in ECOSYSTEMS for place in _with_manifests(project, ecosystem)]
    places += _without_manifest(project, places, given)
    found: list[Place] = []
    for root in sorted({place.root for place in places}, key=lambda root: (bool(root), root.count("/"), root)):
        here = sorted((place for place in places if place.root == root), key=lambda place: place.ecosystem.rank)
        # One with no tests is kept only if it is alone, or others rely on it.
        tested = [place for place in here if place.has_tests()]
        needed = [place for place in here if any(each.workspace is place for each in place.inner)]
        found += [*tested, *(place for place in needed if not place.has_tests())] or here[:1]
    for place in found:
        shared = [path for path in _VERSION_FILES if path in project.files and path not in place.project.files]
        # CI workflows lie at the root. With several projects of a language, a job may be any one's.
        if place.root and sum(each.ecosystem is place.ecosystem for each in found) == 1:
            shared += (path for path in project.files if path.startswith(".github/workflows/"))
        if shared:
            place.project = with_files(place.project, {path: partial(project.read, path) for path in shared})
    return found


def place_at(project: Project, root: str, language: str) -> Project:
    """The files of one of those projects, with the CI workflows and Compose files of the repository."""
    own = next(each.project for each in find_places(project) if (each.root, each.ecosystem.name) == (root, language))
    shared = (path for path in project.files if WORKFLOW.fullmatch(path) or COMPOSE_FILE.fullmatch(path))
    return with_files(own, {path: partial(project.read, path) for path in shared if path not in own.files})


def _with_manifests(project: Project, ecosystem: Ecosystem) -> Iterator[Place]:
    named = (posixpath.split(path) for path in project.files if path.endswith(tuple(ecosystem.project_files)))
    roots = {root for root, name in named if name in ecosystem.project_files and not _NO_PROJECT.search(f"{root}/")}
    rules, kept = workspaces_of(ecosystem), list[Place]()
    for root in sorted(roots, key=lambda root: (bool(root), root.count("/"), root)):
        place = Place(root, ecosystem, rules.as_root(below(project, root)))
        outer = [each for each in reversed(kept) if root.startswith(each.prefix)]
        deeper = [f"{each}/" for each in roots if each.startswith(f"{root}/")]
        if ecosystem.when(place.project) and _gets_a_suite(place, outer, deeper, rules):
            kept.append(place)
            for each in outer:
                each.inner.append(place)
    yield from kept


def _gets_a_suite(place: Place, outer: Sequence[Place], deeper: Sequence[str], rules: Workspaces) -> bool:
    for each in outer:
        relation = rules.relation(each.project, place.root.removeprefix(each.prefix), place.project)
        if relation is Relation.TESTED_WITH_IT:
            return False
        if relation is Relation.MEMBER:
            place.workspace, place.project = each, rules.as_member(each.project, place.project)
            return place.has_tests(deeper) and rules.tests_itself(place.project)
    if _ASIDE.search(place.prefix):
        return False
    # A library with no tests is tested through the code that uses it.
    return not place.root or place.has_tests() or rules.stands_alone(place.project, bool(outer))


def _without_manifest(project: Project, places: Sequence[Place], given: Sequence[str]) -> list[Place]:
    """The root, in each language that needs no manifest, if it has source files that are no other project's."""
    found = []
    for ecosystem in ECOSYSTEMS:
        inner = [place for place in places if place.ecosystem is ecosystem]
        if any(not place.root for place in inner):
            continue
        taken = (*(place.prefix for place in inner), *(f"{root}/" for root in given))
        own = [path for path in project.files if not path.startswith((".", *taken)) and "/." not in path]
        if places or given:
            # Beside other projects, a script makes no project, and nor does a test that is their data.
            own = [path for path in own if not re.search(r"(?i)fixture|test_?data|node_modules|vendor", path)]
            own = [path for path in own if not _ASIDE.search(path)]
        place = Place("", ecosystem, project, inner=inner)
        rest = Project(dict.fromkeys(own), project.read)
        if ecosystem.when(rest) and (not (places or given) or rest.has(ecosystem.test_files)):
            found.append(place)
    return found
