"""Works out how a repository's projects are set up and tested, where greenloop.toml does not say.

It is done when a run starts, and again for each tree. That may add suites, checks and hidden paths, and removes none.
"""

import posixpath
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TypeVar

from pathspec import GitIgnoreSpec

from orchestrator.core.errors import InputError
from orchestrator.core.settings import FILE, Detected, Settings, SuiteSettings, TestSettings
from orchestrator.core.suites import Suite, every_suite, overall, with_suite
from workers.ecosystems.ecosystem import Ecosystem, Project, fitting, spelled
from workers.ecosystems.languages import ECOSYSTEMS, ecosystem_of
from workers.ecosystems.layout import Place, below, find_places, main_ecosystem
from workers.ecosystems.locating_tests import is_source, looks_like_a_test
from workers.ecosystems.remedies import exported_again
from workers.ecosystems.workspaces import used_by_path, workspaces_of
from workers.git.clone import Clone, Entry

__all__ = ["Project", "detect", "detect_again", "detect_suites", "project_at", "settings_at", "suites_of_file"]

Tests = TypeVar("Tests", bound=TestSettings)
_KEYS = ("setup", "command", "paths", "optional_checks", "record")
_BY_NAME = (
    *("tests/", "__tests__/", "test_*.py", "*_test.py", "conftest.py", "*_test.go", "**/src/test/"),
    *(f"*.{word}.{ending}" for word in ("test", "spec") for ending in ("[jt]s", "[jt]sx", "[cm][jt]s")),
)
"""What is a test in any repository, whichever languages it has so far."""
_FOREIGN = re.compile(r"\.(scala|lua|pl|dart|zig|hs|clj|erl|jl|ml|fs|nim|bats|[rR])$")
_TURNED_OFF = f"{FILE} turns it off."


@dataclass(frozen=True)
class _Found:
    root: str
    tests: TestSettings
    problem: str = ""
    """Why its tests cannot be run."""
    is_unreadable: bool = False


def detect(given: TestSettings, project: Project) -> TestSettings:
    """The settings of one project. Raises InputError if it cannot be told how that is tested."""
    return _required(Suite("", "", _of_one(given, project))).tests


def detect_suites(settings: Settings, project: Project) -> Settings:
    """The settings with every suite of the repository, of which one with no code yet has none.

    Raises InputError if there is code, and it cannot be told how any is tested."""
    given = settings.tests
    # A command or set-up for the whole repository is taken to cover all that it needs to.
    discovers = given.command is None and given.setup is None
    given = given.but(detected=Detected(discovers=discovers, wants_checks=given.optional_checks != ()))
    for name, own in settings.suites.items():
        if own.root and not below(project, own.root).files:
            raise InputError(f'{FILE}: [suites.{name}] has root = "{own.root}", and no committed file is there.')
    settings = _detected(settings.but(tests=given), project, is_first=True)
    if settings.tests.command or not (discovers or settings.suites):
        _required(Suite("", "", settings.tests))
    if not overall(settings).command:
        problems = (suite.tests.detected.left_out for suite in every_suite(settings))
        if problem := next(filter(None, problems), _cannot_tell("[tests]") * _has_foreign_code(project)):
            raise InputError(problem)
    return settings


def detect_again(settings: Settings, project: Project) -> Settings:
    """What `detect_suites` has found, brought up to date for a tree that tasks have changed."""
    # A manifest that cannot be read fails the set-up or the runner, in their own words.
    with suppress(InputError, AttributeError, TypeError):
        if any(suite.tests.detected != Detected() or suite.tests.detected_setup for suite in every_suite(settings)):
            return _with_current_examples(_detected(settings, project, is_first=False), project)
    return settings


def settings_at(clone: Clone, tree: str, settings: Settings) -> Settings:
    """`detect_again` for a git tree, with a cache."""
    return _settings_at(clone, tree, settings.model_dump_json())


@lru_cache(64)
def _settings_at(clone: Clone, tree: str, settings: str) -> Settings:
    return detect_again(Settings.model_validate_json(settings), project_at(clone, tree))


def suites_of_file(suites: Sequence[Suite], path: str) -> list[Suite]:
    """The suites that would run a test file: the nearest of its language, or with a command of the user's.

    Of several in one folder, those are taken whose `paths` hold it, if any do."""

    def fits(suite: Suite) -> bool:
        detected = suite.tests.detected
        own = [each for each in ECOSYSTEMS if each.name == detected.language and "command" in detected.keys]
        return bool(suite.tests.command) and suite.holds(path) and all(each.is_source(path) for each in own)

    around = list(filter(fits, suites))
    nearest = max((len(suite.root) for suite in around), default=0)
    here = [suite for suite in around if len(suite.root) == nearest]
    if len(here) < 2:
        return here
    return [each for each in here if _matcher(*each.patterns(each.tests.paths or ()))(path)] or here


@lru_cache(64)
def _matcher(*patterns: str) -> Callable[[str], bool]:
    return GitIgnoreSpec.from_lines(patterns).match_file


def project_at(clone: Clone, tree: str) -> Project:
    files = clone.files(tree)
    return Project(files, lambda path: _text(_File(files.get(path), path, clone, tree)))


@dataclass(frozen=True)
class _File:
    """A file that equals those of the same content in other trees, as most trees of a run have the same manifests."""

    entry: Entry | None
    path: str
    clone: Clone
    tree: str = field(compare=False)


@lru_cache(1024)
def _text(file: _File) -> str:
    return file.clone.text(file.tree, file.path)


def _detected(settings: Settings, project: Project, is_first: bool) -> Settings:
    if is_first:
        given = {name: own.but(detected=Detected(is_given=True)) for name, own in settings.suites.items()}
        settings = settings.but(suites=given)
    discovers = settings.tests.detected.discovers
    # Beside other suites, the root is a project only if it is found to be one.
    seeks_the_root = bool(settings.suites) and "command" in _open_keys(settings.tests)
    if not (discovers or seeks_the_root):
        settings = settings.but(tests=_of_one(settings.tests, project))
    roots = [own.root or name for name, own in settings.suites.items() if own.detected.is_given]
    places = find_places(project, roots) if discovers or settings.suites else []
    found = [_found(place, project, settings.tests.detected.wants_checks) for place in places]
    claimed: list[_Found] = []
    for name, own in settings.suites.items():
        match = _match(name, own, found)
        root = own.root if own.root is not None else match.root if match else name
        own = _updated(own, _failing_if_unreadable(match, own)) if match else _of_one(own, below(project, root))
        if not own.enabled:
            own = own.but(detected=own.detected.but(left_out=_TURNED_OFF))
        elif is_first and (own.command or not match or match.problem):
            _required(Suite(name, root, own))
        settings = settings.but(suites=settings.suites | {name: own.but(root=root)})
        claimed += [match] if match else []
    main = found[:1] if seeks_the_root and found and not found[0].root else []
    for each in (each for each in (found if discovers else main) if each not in claimed):
        settings = _with_found(settings, each, is_first)
    return _with_future_paths(settings, project) if discovers else settings


def _with_found(settings: Settings, found: _Found, is_first: bool) -> Settings:
    """The settings with a project that no `[suites.NAME]` stands for. The main one at the root is `[tests]`."""
    language = found.tests.detected.language
    if not found.root and settings.tests.detected.language in ("", language):
        name, settings = "", settings.but(tests=_updated(settings.tests, _failing_if_unreadable(found, settings.tests)))
    else:
        name = next(name for name in _names(found) if name not in settings.suites)
        new = _updated(SuiteSettings(root=found.root), _failing_if_unreadable(found, TestSettings()))
        settings = settings.but(suites=settings.suites | {name: new})
    suite = next(suite for suite in every_suite(settings) if suite.name == name)
    if found.problem and is_first:
        reason = found.problem.replace("[tests]", suite.table)
        return with_suite(settings, name, detected=suite.tests.detected.but(left_out=reason))
    return settings


def _failing_if_unreadable(found: _Found, known: TestSettings) -> TestSettings:
    """What was found. A manifest that cannot be read, where no set-up would stumble over it, gets one that says so."""
    if not found.is_unreadable or known.detected_setup:
        return found.tests
    return found.tests.but(setup=f"echo {shlex.quote(found.problem)} && false")


def _names(found: _Found) -> Iterator[str]:
    language = found.tests.detected.language.lower()
    own, whole = (
        re.sub(r"[^\w-]+", "-", each, flags=re.ASCII) for each in (posixpath.basename(found.root), found.root)
    )
    yield from filter(None, (own, whole, f"{whole}-{language}".lstrip("-")))
    yield from (f"{whole}-{language}-{number}" for number in range(2, 1000))


def _match(name: str, own: SuiteSettings, found: list[_Found]) -> _Found | None:
    """The project that a suite's settings are for."""
    if own.root is None:
        named = [each for each in found if name in list(_names(each))[:3]]
        return next((each for each in named if each.root == name), next(iter(named), None))
    here = [each for each in found if each.root == own.root]
    starting = (each.name for each in ECOSYSTEMS if re.search(each.starts_tests, own.command or ""))
    language = own.detected.language or next(starting, "")
    same = (each for each in here if each.tests.detected.language == language)
    return next(same, None if own.detected.language else next(iter(here), None))


def _of_one(known: Tests, project: Project) -> Tests:
    if not _open_keys(known) & {"setup", "command", "paths"}:
        return known
    same = (each for each in ECOSYSTEMS if each.name == known.detected.language)
    if (ecosystem := next(same, None) or main_ecosystem(project)) is None:
        return known.but(setup=known.setup or "")
    return _updated(known, _in_language(ecosystem, project)) if ecosystem.when(project) else known


def _found(place: Place, repository: Project, wants_checks: bool) -> _Found:
    ecosystem, rules = place.ecosystem, workspaces_of(place.ecosystem)
    try:
        tests = _in_language(ecosystem, place.project)
    except InputError as error:
        bare = TestSettings(detected=Detected(language=ecosystem.name))
        return _Found(place.root, bare, f"{place.prefix}{error}", is_unreadable=True)
    if outer := place.workspace:
        tests = rules.of_a_member(tests, outer.project, place.root.removeprefix(outer.prefix))
    members = [outer.prefix + each for each in tests.detected.uses] if outer else []
    tests = tests.but(detected=tests.detected.but(uses=_both(members, used_by_path(repository, place.root))))
    is_relied_on = any(each.workspace is place for each in place.inner)
    problem = "" if tests.command or is_relied_on or not place.needs_a_runner() else _cannot_tell("[tests]")
    if place.inner and not place.has_tests() and not ecosystem.extends_others:
        # Its runner would find nothing but the tests of the projects below it.
        tests = tests.but(command=None)
    tests = rules.of_the_root(tests, place.project, (each.root.removeprefix(place.prefix) for each in place.inner))
    if not tests.command:
        tests = tests.but(checks=(), optional_checks=(*(tests.optional_checks or ()), *tests.checks) or None)
    if not (place.root or place.inner or tests.command):
        problem = _cannot_tell("[tests]")
    anchored = [pattern for pattern in ecosystem.protected if pattern.startswith("/")] if place.root else []
    tests = tests.but(protected=(*tests.protected, *anchored), detected=tests.detected.but(wants_checks=wants_checks))
    return _Found(place.root, tests, problem)


def _in_language(ecosystem: Ecosystem, project: Project) -> TestSettings:
    named = (path for path in ecosystem.named_settings(project) if path in project.files)
    unusual = (path for path in named if not GitIgnoreSpec.from_lines(ecosystem.protected).match_file(path))
    return TestSettings().but(
        protected=tuple(f"/{path}" for path in unusual),
        setup=next(fitting(ecosystem.setups, project), ""),
        command=next(fitting(ecosystem.commands, project), None),
        paths=tuple(spelled(ecosystem.paths, project)),
        checks=tuple(fitting(ecosystem.gates, project)),
        optional_checks=tuple(fitting(ecosystem.checks, project)) or None,
        record=next(fitting(ecosystem.recorders, project), None),
        detected=Detected(language=ecosystem.name),
    )


def _open_keys(known: TestSettings) -> set[str]:
    """The settings that are greenloop's to detect, as the user has not given them."""
    unset = {key for key in _KEYS if getattr(known, key) is None} - ({"optional_checks"} if known.checks else set())
    return unset | {*known.detected.keys, *(["setup"] if known.detected_setup else [])}


def _updated(known: Tests, found: TestSettings) -> Tests:
    """The settings with what was found in a tree: the commands are replaced, and the checks and paths are added to."""
    keys = _open_keys(known)
    if "setup" in keys and found.setup is not None:
        if known.detected_setup:
            setup = (known.setup or "").replace(known.detected_setup, found.setup or "true", 1)
        else:
            setup = " && ".join(filter(None, [found.setup, known.setup]))
        known = known.but(setup=setup, detected_setup=found.setup or (known.detected_setup and "true"))
    if "command" in keys:
        # No change may turn the command that it must pass into a check that it need not.
        command = None if known.command in (found.optional_checks or ()) else found.command
        known = known.but(command=command or known.command, checks=_both(known.checks, found.checks))
    if found.build and ("build" in keys or not known.build):
        known, keys = known.but(build=found.build), keys | {"build"}
    if "paths" in keys:
        # An exception that came later would show what has been hidden.
        new = [each for each in found.paths or () if not (known.paths and each.startswith("!"))]
        paths = sorted(_both(known.paths or (), new), key=lambda pattern: pattern.startswith("!"))
        known = known.but(paths=tuple(paths) or None)
    if "optional_checks" in keys and found.detected.wants_checks:
        tried = {known.command, *known.checks, *known.detected.failing_checks}
        if new := [check for check in found.optional_checks or () if check not in tried]:
            known = known.but(optional_checks=_both(known.optional_checks or (), new))
    if "record" in keys:
        known = known.but(record=found.record or known.record)
    detected = known.detected.but(keys=tuple(sorted(keys)), language=found.detected.language, uses=found.detected.uses)
    return known.but(detected=detected, protected=_both(known.protected, found.protected))


def _with_current_examples(settings: Settings, project: Project) -> Settings:
    """Where a remedy exports the variables of a file such as `.env.test`, they are those that it has in this tree."""
    for suite in every_suite(settings):
        for path, taken in suite.tests.detected.env_files.items():
            own = {name: value for name, value in suite.tests.env.items() if name not in taken}
            new = exported_again(below(project, suite.root), path, suite.tests.env)
            detected = suite.tests.detected.but(env_files={path: tuple(name for name in new if name not in own)})
            settings = with_suite(settings, suite.name, env=new | own, detected=detected)
    return settings


def _with_future_paths(settings: Settings, project: Project) -> Settings:
    """Hides the tests of projects that do not exist yet, as a task writes its tests before the project that runs them.

    No pattern is taken that would hide a file which is in sight now."""
    tests = settings.tests
    if tests.paths and "paths" not in tests.detected.keys:
        return settings
    hidden = overall(settings).paths or ()
    patterns = [*_BY_NAME]
    if not hidden:
        patterns += [each for one in ECOSYSTEMS for each in spelled(one.paths, Project((), str))]
    known = tests.detected.future_paths
    if new := [each for each in dict.fromkeys(patterns) if each not in known]:
        is_hidden = GitIgnoreSpec.from_lines(hidden).match_file
        likely = [path for path in project.files if re.search(r"test|spec|__", path) and not is_hidden(path)]
        new = [each for each in new if not any(GitIgnoreSpec.from_lines([each]).match_files(likely))]
    paths = tuple(sorted((*known, *new), key=lambda pattern: pattern.startswith("!")))
    return settings.but(tests=tests.but(detected=tests.detected.but(future_paths=paths)))


def _has_foreign_code(project: Project) -> bool:
    """Whether a repository with no suite has tests, or code in a language for which none could appear."""
    code = (path for path in project.files if not path.startswith(".") and (is_source(path) or _FOREIGN.search(path)))
    return any(
        looks_like_a_test(path) or re.match(r"(tests?|spec)/", path) or not (ecosystem_of(path) or path.endswith(".sh"))
        for path in code
    )


def _required(suite: Suite) -> Suite:
    if not (suite.tests.detected.left_out or (suite.tests.command and suite.tests.paths)):
        raise InputError(_cannot_tell(suite.table))
    return suite


def _cannot_tell(table: str) -> str:
    return (
        f"greenloop cannot tell how this project is tested. In {FILE}, set {table} command, which must write "
        "JUnit XML to {report}, and paths."
    )


def _both(first: Collection[str], second: Collection[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*first, *second)))
