"""Workspaces, as package managers know them: how a project stands to one of its language in a folder above it."""

import json
import posixpath
import re
import shlex
import tomllib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from pathspec import GitIgnoreSpec

from orchestrator.core.settings import TestSettings
from workers.ecosystems.ecosystem import Ecosystem, Project, pick, says
from workers.ecosystems.languages.javascript.package_managers import LOCKS
from workers.ecosystems.languages.javascript.package_scripts import Scripts
from workers.ecosystems.languages.python import requirements
from workers.ecosystems.runners import links

_NAMES_PATHS = re.compile(
    r"/(package\.json|tsconfig[^/]*\.json|pyproject\.toml|Pipfile|[^/]*requirements[^/]*\.txt|go\.mod|Cargo\.toml)$"
)


class Relation(Enum):
    TESTED_WITH_IT = auto()
    """The outer project's command runs its tests."""
    MEMBER = auto()
    """The outer project installs its packages, and it runs its own tests."""
    SEPARATE = auto()


class Workspaces:
    """The rules of a language whose build tool tests all the modules below it, as Maven does."""

    def relation(self, outer: Project, folder: str, inner: Project) -> Relation:
        return Relation.TESTED_WITH_IT

    def stands_alone(self, project: Project, is_inner: bool) -> bool:
        """Whether a separate project is set up and checked though it has no test files."""
        return not is_inner

    def tests_itself(self, member: Project) -> bool:
        return True

    def as_member(self, outer: Project, member: Project) -> Project:
        """The member's files, with those of the workspace that tell which package manager it has."""
        return member

    def as_root(self, project: Project) -> Project:
        """The project's files, with any that its being a workspace implies."""
        return project

    def of_the_root(self, found: TestSettings, outer: Project, tested: Iterable[str]) -> TestSettings:
        """Amends what was detected of a project, whose folders `tested` have suites of their own."""
        return found

    def of_a_member(self, found: TestSettings, outer: Project, folder: str) -> TestSettings:
        """Amends what was detected of a member. Its `detected.uses` are folders of the workspace."""
        return found


class _Go(Workspaces):
    def relation(self, outer: Project, folder: str, inner: Project) -> Relation:
        # `./...` stops at a module's edge, and Go finds go.work by itself.
        return Relation.SEPARATE


class _Cargo(Workspaces):
    def relation(self, outer: Project, folder: str, inner: Project) -> Relation:
        workspace = _toml(outer, "Cargo.toml").get("workspace")
        excluded = _strings(pick(workspace, ["exclude"])["exclude"])
        is_apart = "workspace" in _toml(inner, "Cargo.toml") or any(map(PurePosixPath(folder).is_relative_to, excluded))
        return Relation.SEPARATE if workspace is None or is_apart else Relation.TESTED_WITH_IT

    def stands_alone(self, project: Project, is_inner: bool) -> bool:
        # Its tests may lie in any source file. An extension is built and tested by the project that it extends.
        return not is_inner and not says(r"\b(pyo3|napi|neon|tauri|magnus|rustler)\b", "Cargo.toml")(project)


class _Python(Workspaces):
    _PYTEST = ("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")

    def relation(self, outer: Project, folder: str, inner: Project) -> Relation:
        is_configured = says(r"^\[(tool[.:])?pytest\b", *self._PYTEST)
        is_member = folder in self._members(outer)
        is_named = says(rf"""^testpaths\s*=[^=]*?["'\s]{re.escape(folder.partition("/")[0])}\b""", *self._PYTEST)(outer)
        is_package = "__init__.py" in inner.files and not inner.has(r"pyproject\.toml|setup\.py")
        has_paths = says(r"^testpaths\b", *self._PYTEST)(outer)
        installs_it = says(rf"^-[re] +(\./)?{re.escape(folder)}([/\[]|\s*$)", *requirements.files(outer))(outer)
        is_collected = (is_member or installs_it) and is_configured(outer) and not (has_paths or is_configured(inner))
        if is_named or is_package or is_collected:
            return Relation.TESTED_WITH_IT
        return Relation.MEMBER if is_member else Relation.SEPARATE

    def of_the_root(self, found: TestSettings, outer: Project, tested: Iterable[str]) -> TestSettings:
        if not self._members(outer):
            return found
        return found.but(setup=(found.setup or "").replace("uv sync", "uv sync --all-packages", 1))

    def as_member(self, outer: Project, member: Project) -> Project:
        return with_files(member, {"uv.lock": partial(outer.text, "uv.lock")})

    def as_root(self, project: Project) -> Project:
        # With no lock file, it would be installed as by pip, which knows no members.
        return self.as_member(project, project) if self._members(project) else project

    def of_a_member(self, found: TestSettings, outer: Project, folder: str) -> TestSettings:
        named = {each: _toml(outer, f"{each}/pyproject.toml") for each in self._members(outer)}
        names = {each: pick(document, ["project.name"])["project.name"] for each, document in named.items()}

        def named_by(member: str) -> list[str]:
            text = _canonical(outer.text(f"{member}/pyproject.toml"))
            return [each for each, name in names.items() if isinstance(name, str) and _canonical(name) in text]

        uses = _reached(folder, named_by)
        # It adds its own groups to the environment that all members share.
        setup = re.sub(r"(\{ uv venv [^;]*; \}|use_python \S+) && | -p \.venv", "", found.setup or "")
        setup = setup.replace("uv sync", "uv sync --inexact", 1)
        return found.but(setup=setup, detected=found.detected.but(uses=tuple(uses)))

    def _members(self, outer: Project) -> list[str]:
        keys = ["tool.uv.workspace.members", "tool.uv.workspace.exclude"]
        members, excluded = map(_strings, pick(_toml(outer, "pyproject.toml"), keys).values())
        return _matching(outer, "pyproject.toml", [*members, *(f"!{each}" for each in excluded)])


class _JavaScript(Workspaces):
    _OF_THE_MANAGER = ("pnpm-lock.yaml", "yarn.lock", ".yarnrc.yml", "bun.lock", "bun.lockb")
    _DELEGATES = re.compile(
        r"\b(turbo|lerna|nx|rush|wireit)\b|\b(npm|pnpm|yarn|bun)\b.*\s"
        r"(-ws?|--workspaces?|workspaces?|-r|--recursive|--filter|-F|--prefix|--cwd|--dir|-C)\b|^\W*cd\s"
    )

    def relation(self, outer: Project, folder: str, inner: Project) -> Relation:
        if folder not in self._members(outer):
            return Relation.SEPARATE
        scripts = Scripts(outer.text("package.json"))
        runs_them = any(scripts.runner_calls("npm test")) and not any(map(self._DELEGATES.search, self._links(outer)))
        return Relation.TESTED_WITH_IT if runs_them else Relation.MEMBER

    def stands_alone(self, project: Project, is_inner: bool) -> bool:
        if is_inner:
            return any(lock in project.files for lock in LOCKS)
        return bool(_package(project, "").keys() & {"scripts", "dependencies", "devDependencies", "workspaces"})

    def tests_itself(self, member: Project) -> bool:
        return any(name.startswith(("test", "unit")) for name in Scripts(member.text("package.json")).all)

    def as_member(self, outer: Project, member: Project) -> Project:
        shared: dict[str, Callable[[], str]] = {
            name: partial(outer.text, name) for name in self._OF_THE_MANAGER if name in outer.files
        }
        own, pinned = _package(member, ""), _package(outer, "").get("packageManager")
        if own and pinned:
            shared["package.json"] = lambda: json.dumps(own | {"packageManager": pinned})
        return with_files(member, shared)

    def of_the_root(self, found: TestSettings, outer: Project, tested: Iterable[str]) -> TestSettings:
        tested, steps = set(tested), self._links(outer)
        if not tested or not any(map(self._DELEGATES.search, steps)):
            return found
        scripts = Scripts(outer.text("package.json"))
        untested = [each for each in self._members(outer) if each not in tested and "test" in _scripts(outer, each)]
        # The script would run every member's tests again, so it is kept only for what else it does.
        does_more = untested or scripts.checkers("npm test")
        optional = (*(found.optional_checks or ()), *(found.checks if does_more else ()))
        command = found.command if any(scripts.runner_calls("npm test")) else None
        return found.but(command=command, checks=(), optional_checks=optional or None)

    def of_a_member(self, found: TestSettings, outer: Project, folder: str) -> TestSettings:
        homes = {str(_package(outer, each).get("name")): each for each in self._members(outer)}
        uses: list[str] = []

        def visit(each: str, seen: set[str]) -> None:
            package = _package(outer, each)
            wanted = (package.get(key) for key in ("dependencies", "devDependencies", "peerDependencies"))
            for home in (homes[name] for names in wanted if isinstance(names, dict) for name in names if name in homes):
                if home not in seen:
                    seen.add(home)
                    visit(home, seen)
                    uses.append(home)

        visit(folder, {folder})
        manager = (found.command or "").partition(" ")[0]
        manager, up = manager if manager in ("pnpm", "yarn", "bun") else "npm", "../" * (folder.count("/") + 1)
        builds = [f"(cd {shlex.quote(up + each)} && {manager} run build)" for each in uses if _is_built(outer, each)]
        return found.but(setup="", build=" && ".join(builds), detected=found.detected.but(uses=tuple(uses)))

    def _links(self, outer: Project) -> list[str]:
        reached = Scripts(outer.text("package.json")).reached("npm test")
        return [link for text in reached.values() for link, _ in links(text)]

    def _members(self, outer: Project) -> list[str]:
        declared = _package(outer, "").get("workspaces")
        patterns = _strings(declared.get("packages") if isinstance(declared, dict) else declared)
        listed = re.search(r"(?ms)^packages:(.*?)(?=^\w|\Z)", re.sub(r"#.*", "", outer.text("pnpm-workspace.yaml")))
        patterns += [word for word in re.findall(r"""[^\s"',\[\]]+""", listed[1] if listed else "") if word != "-"]
        return _matching(outer, "package.json", patterns)


_BY_LANGUAGE = {"Go": _Go(), "Rust": _Cargo(), "Python": _Python(), "JavaScript": _JavaScript()}


def workspaces_of(ecosystem: Ecosystem) -> Workspaces:
    return _BY_LANGUAGE.get(ecosystem.name, Workspaces())


def used_by_path(project: Project, folder: str) -> list[str]:
    """The folders that a project's manifests lead to by relative paths, as `file:../shared` and `-e ../lib` do."""

    def named_by(each: str) -> list[str]:
        own = (path for path in project.files if posixpath.dirname(path) == each and _NAMES_PATHS.search(path))
        relative = (found for path in own for found in re.findall(r"(?<![\w./])\.\./[\w@./-]*", project.text(path)))
        targets = {posixpath.normpath(posixpath.join(each, path)) for path in relative}
        outside = sorted(target for target in targets if not f"{folder}/".startswith(f"{target}/"))
        return [target for target in outside if any(path.startswith(f"{target}/") for path in project.files)]

    return _reached(folder, named_by) if folder else []


def _reached(start: str, step: Callable[[str], Iterable[str]]) -> list[str]:
    """The transitive closure of `step`, less `start`."""
    found = [start]
    for each in found:
        found += [other for other in dict.fromkeys(step(each)) if other not in found]
    return found[1:]


def _canonical(text: str) -> str:
    return re.sub(r"[-_.]+", "-", text.lower())


def _is_built(outer: Project, folder: str) -> bool:
    """Whether others import the package from files that its `build` script makes."""
    package = _package(outer, folder)
    entries = re.findall(r'"(?:\./)?([^"*]+\.[cm]?js)"', json.dumps([package.get(key) for key in ("main", "exports")]))
    return "build" in _scripts(outer, folder) and any(f"{folder}/{entry}" not in outer.files for entry in entries)


def _matching(outer: Project, manifest: str, patterns: list[str]) -> list[str]:
    """The folders with such a manifest that a workspace's globs name."""
    if not patterns:
        return []
    globs = (("!" * each.startswith("!"), each.lstrip("!").removeprefix("./").strip("/")) for each in patterns)
    named = GitIgnoreSpec.from_lines(f"{sign}/{glob}/{manifest}" for sign, glob in globs).match_file
    paths = (path for path in outer.files if path.endswith(f"/{manifest}") and "node_modules/" not in path)
    return [path.rpartition("/")[0] for path in paths if named(path)]


def with_files(project: Project, more: Mapping[str, Callable[[], str]]) -> Project:
    files = dict.fromkeys([*project.files, *more])
    return Project(files, lambda path: more[path]() if path in more else project.read(path))


def _scripts(outer: Project, folder: str) -> Mapping[str, str]:
    return Scripts(outer.text(f"{folder}/package.json")).all


def _package(project: Project, folder: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(package := json.loads(project.text(f"{folder}/package.json".lstrip("/"))), dict):
            return package
    return {}


def _toml(project: Project, path: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        return tomllib.loads(project.text(path))
    return {}


def _strings(value: Any) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []
