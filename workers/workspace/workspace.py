"""A workspace: a tree checked out in a slot, the commands that run in it, and the patch that leaves it."""

import os
import posixpath
import re
import secrets
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from orchestrator.core.build_output import ANYWHERE, CACHES
from orchestrator.core.settings import Settings
from orchestrator.core.suites import Suite, every_suite, overall, suites_in_use
from orchestrator.store.records import digest
from workers.ecosystems import manifests, toolchains
from workers.ecosystems.detect import settings_at
from workers.ecosystems.languages import ECOSYSTEMS
from workers.git.clone import Clone, Files
from workers.git.git import join, split
from workers.sandbox import Finished, Policy
from workers.workspace.build_output import why_left_out
from workers.workspace.commands import Shell
from workers.workspace.credentials import ignored_files
from workers.workspace.guard import Guard, Writes, scripts_of
from workers.workspace.setup import Setup
from workers.workspace.setup import SetupFailed as SetupFailed
from workers.workspace.slot import LARGEST_FILE as LARGEST_FILE
from workers.workspace.slot import Origin, Slot, free_slot

LARGEST_PATCH = 50_000_000
_SHADOWS = re.compile("|".join(each.shadows for each in ECOSYSTEMS))


@dataclass(frozen=True)
class WorkspaceFactory:
    """Makes the workspaces of one step, and holds what they have in common."""

    clone: Clone
    base: str
    settings: Settings
    guard: Guard
    hide: Sequence[Path]
    stop: threading.Event
    attempt: str = field(default_factory=secrets.token_hex)
    """Marks the environments that were set up for this step."""
    task_list: tuple[str, bytes] | None = None
    """The path and text of the list, which every commit will hold, though the base may not."""

    def with_list(self, tree: str) -> str:
        return self.clone.with_file(tree, *self.task_list) if self.task_list else tree

    def settings_at(self, tree: str) -> Settings:
        """The settings for a tree made from the base, with whatever suites and commands its changes bring."""
        if tree == self.base:
            return self.settings
        # A workspace's tree holds the files of submodules, whose projects are not this repository's.
        own = self.clone.without(tree, self.in_submodule) if self.clone.gitlinks(self.base) else tree
        return settings_at(self.clone, own, self.settings)

    def suites_at(self, tree: str) -> list[Suite]:
        """The suites that are set up and run for a tree. One whose folder is gone has nothing left to run."""
        files = self.clone.files(tree)
        return [each for each in suites_in_use(self.settings_at(tree)) if not each.root or any(map(each.holds, files))]

    def in_submodule(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{each}/") for each in self.clone.gitlinks(self.base))

    def refusal(self, writes: Writes, path: str, old: bytes | None, new: bytes | None) -> str | None:
        """Why this change to a file is not allowed, or None if it is."""
        if self.in_submodule(path):
            return "it belongs to a submodule, which is another repository"
        suites = [suite for suite in every_suite(self.settings) if suite.holds(path)]
        is_script = path in self.clone.files(self.base) and any(
            path.removeprefix(suite.prefix) in scripts_of([suite.tests.command or "", *suite.tests.checks])
            for suite in suites
        )
        if old is None and any(each.root and _SHADOWS.search(path.removeprefix(each.prefix)) for each in suites):
            return "it would shadow the test runner"
        # A script that holds the tests themselves is the test-maker's.
        if is_script and not (self.guard.is_test(path) or self.guard.is_open(writes, path)):
            return "it runs the tests or a check, so it is protected"
        return self.guard.refusal(writes, path, old, new)

    @contextmanager
    def workspace(self, blind: bool = False, for_agent: bool = False) -> Iterator["Workspace"]:
        """An empty workspace. A `blind` one hides the tests, and its slot and caches have never held any."""
        pool = f"blind-{digest(repr(overall(self.settings).paths).encode())[:8]}" if blind else "whole"
        with free_slot(self.clone, pool, for_agent and not blind) as slot:
            yield Workspace(self, slot, self.guard.is_test if blind else None, for_agent)


class Workspace:
    def __init__(
        self, factory: WorkspaceFactory, slot: Slot, hidden: Callable[[str], bool] | None, for_agent: bool
    ) -> None:
        self.factory, self.slot, self._hidden, self._for_agent = factory, slot, hidden, for_agent
        self.root = slot.work
        self._clone = factory.clone
        self._tree, self._patch = "", b""
        self._locks: dict[str, bytes] = {}
        self._is_fresh = False
        self.setup_failure = ""
        """What the set-up said, if an agent's new files broke it, and it was run again without them."""
        self.import_roots: dict[str, list[str]] = {}
        self._only: Suite | None = None
        self._suites: tuple[str, list[Suite]] = "", []
        self.left_out: dict[str, str] = {}
        """The new files that the last `collect` took for nobody's work, though git does not ignore them, and why."""

    @property
    def files(self) -> Files:
        return self._clone.files(self._tree)

    @property
    def suites(self) -> list[Suite]:
        """The suites of the tree that is here, or the one that work is confined to."""
        return [self._only] if self._only else self._every_suite

    @property
    def suite(self) -> Suite:
        """The suite that work is confined to, or else that of the root."""
        return (
            self._only
            or next((each for each in self._every_suite if not each.name), None)
            or Suite("", "", self.factory.settings.tests)
        )

    @property
    def transcript(self) -> Sequence[tuple[str, str]]:
        """The last commands that ran here, each with its output."""
        return self._shell.transcript

    @property
    def is_confined(self) -> bool:
        return self._only is not None

    @property
    def folder(self) -> Path:
        """Where commands run."""
        return self.root / self.suite.root

    @contextmanager
    def only(self, suite: Suite) -> Iterator[None]:
        """Confines the block to one suite: commands run in its folder, with its programs and variables."""
        before, self._only = self._only, suite
        try:
            yield
        finally:
            self._only = before

    def holds(self, tree: str) -> bool:
        return self._patched == self._visible(tree)

    def inner_suites(self) -> list[Suite]:
        """The suites in folders below that of `suite`."""
        own = self.suite
        return [each for each in self._every_suite if each.root != own.root and own.holds(each.prefix)]

    def from_the_root(self, text: str) -> str:
        """A command's output, with the files that it names from the suite's folder named from the repository's root."""
        prefix, files = self.suite.prefix, self._clone.files(self._patched)

        def named(word: re.Match[str]) -> str:
            path = posixpath.normpath(prefix + word[0])
            return path if path in files else word[0]

        return (re.sub(r"(?<![\w./@-])[\w./@-]*\w\.\w+", named, text) if prefix else text).replace(f"{self.root}/", "")

    def check_out(self, tree: str, patch: bytes = b"") -> None:
        """Makes the files match `tree` plus `patch`, the work so far, from which `collect` goes on."""
        self._tree, self._patch, self._is_fresh = self._visible(tree), patch, False
        self.slot.reset(self._patched, self._shell.seals)

    def collect(self, writes: Writes) -> tuple[bytes, dict[str, str]]:
        """The patch so far, and the reason for each change that was not allowed. Those changes are undone."""
        listed = [*self.slot.modified(), *split(self.slot.git("ls-files", "-z", "--others", "--exclude-standard"))]
        known = self.files
        new = [path for path in listed if path not in known and not self.slot.is_leftover(path.rstrip("/"))]
        output = {path: reason for path in new if (reason := why_left_out(self.root, path, known))}
        self.left_out = {
            path: reason for path, reason in output.items() if not CACHES.match_file(path) or "fixture" in path
        }
        wanted = set(new) - output.keys()
        paths = [path for path in dict.fromkeys(listed) if path in known or path in wanted]
        if not paths:
            return self._patch, {}
        old = self._clone.read(self._tree, paths)
        refused = {path: reason for path in paths if (reason := self._refusal(writes, path, old.get(path)))}
        if attributes := self._stray_attributes(paths, refused):
            # They could turn a filter off, both as files are added and as they are checked out.
            self.slot.wipe()
            self.check_out(self._tree, self._patch)
            return self._patch, refused | dict.fromkeys(attributes, "it is protected, so all of this call is undone")
        # Deletions go first, so that a folder can take the place of a file.
        allowed = sorted((path for path in paths if path not in refused), key=lambda path: (self.root / path).is_file())
        self.slot.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", input=join(allowed))
        patch = self.slot.git("diff-index", "--cached", "-p", "--binary", self._tree)
        if len(patch) > LARGEST_PATCH:
            patch, refused = self._patch, dict.fromkeys(paths, f"the patch would pass {LARGEST_PATCH:,} bytes")
        if refused:
            self.check_out(self._tree, patch)
        self._patch = patch
        return patch, refused

    def is_pristine(self) -> bool:
        """Whether commands have changed no file here, and added none but caches."""
        others = split(self.slot.git("ls-files", "-z", "--others", "--directory", "--no-empty-directory"))
        added = (path for path in others if not self.slot.is_leftover(path.rstrip("/")))
        return not self.slot.modified() and all(map(ANYWHERE.match_file, added))

    def lock_files(self) -> dict[str, bytes]:
        """What `setup` made of the lock files, if the manifests are not the base's."""
        return {path: content for path, content in self._locks.items() if not self.factory.in_submodule(path)}

    @contextmanager
    def replaced(self, files: Mapping[str, bytes | None]) -> Iterator[None]:
        """Gives these files other content, or deletes them, for the length of the block."""
        before = self.slot.contents(files)
        self.slot.write({path: content for path, content in files.items() if path in before})
        try:
            yield
        finally:
            self.slot.write(before)

    def as_set_up(self) -> AbstractContextManager[None]:
        """Makes tracked files as `setup` left them for the length of the block, as a fresh clone would have them."""
        origin = self.slot.origin
        return self.replaced(self.slot.rewritten if origin and origin.tree == self._patched else {})

    def set_up(self, afresh: bool = False) -> None:
        """Gives the tree that is here now an environment. It may undo what is not in the patch.

        `afresh`, that is what `setup` makes of this very tree in an empty folder, as in a fresh clone. Otherwise one
        that was made for the same manifests will do, unless it holds a build of other source."""
        settings, tree = self.factory.settings, self._patched
        list_path = self.factory.task_list[0] if self.factory.task_list else None
        suites, before = self._every_suite, self.factory.suites_at(self.factory.base)
        setup = Setup(self._shell, suites, before, ignored_files(settings.sandbox.ignored, self._clone.url), list_path)
        wanted, changed = setup.manifests(tree), bool(setup.commands) and setup.changes_manifests(tree)
        key = digest(repr((setup.commands, wanted if setup.commands else None, setup.ignored)).encode())
        origin, had = Origin(key=key, tree=tree, attempt=self.factory.attempt), self.slot.origin
        if had is None or had.key != key:
            fits = False
        elif not setup.commands or self._for_agent:
            fits = True
        else:
            fits = had == origin if afresh else had.tree == tree or not self.slot.holds_a_build
        if not fits:
            try:
                self.setup_failure = setup.build(
                    origin, manifests.lock_files(wanted) if changed else [], afresh, self._for_agent
                )
            finally:
                self.check_out(self._tree, self._patch)
        self._is_fresh = afresh
        # Once the change has landed, its manifests are the base's, and the lock files with them.
        self._locks = self.slot.lock_files if changed else {}
        self.slot.write(self._locks)

    def run(self, command: str, timeout: float, env: Mapping[str, str] = {}) -> Finished:
        """Runs a command in the sandbox, without the network."""
        slot = self.slot
        # Other runs may reuse an environment, so they may not write to it. A fresh clone's tests may.
        if self._is_fresh and slot.sealed:
            slot.unseal()
        suite = self.suite
        python_path = os.pathsep.join(filter(None, [suite.tests.env.get("PYTHONPATH"), *map(str, self.source_ahead())]))
        policy = Policy(
            cwd=self.folder,
            write=slot.scratch,
            read=[slot.tools, *([] if self._is_fresh else slot.sealed)],
            env={**toolchains.OFFLINE, **suite.tests.env, "PYTHONPATH": python_path, **env},
            timeout=timeout,
        )
        # An agent's command may go into any project.
        others = [] if self._only else [self.root / each.root for each in self._every_suite]
        return self._shell.run(command, policy, self._patched if self._is_fresh else None, beside=others)

    def source_ahead(self) -> list[Path]:
        """The `src` folder, if Python must import from it first: an installed copy would hold other code than is here.

        The environment of a fresh clone holds this very code, and so gets none."""
        source, files = f"{self.suite.prefix}src/", self._clone.files(self._patched)
        if f"{source}__init__.py" in files or not (self.root / source).is_dir():
            return []
        if self.slot.has_python(self.folder):
            is_needed = bool(self.slot.python_installs) and not self._is_fresh
        else:
            is_needed = any(
                re.fullmatch(r"\w+/.*\.py", path[len(source) :]) for path in files if path.startswith(source)
            )
        return [self.root / source] if is_needed else []

    @property
    def _every_suite(self) -> list[Suite]:
        if self._suites[0] != (tree := self._patched):
            self._suites = tree, self.factory.suites_at(tree)
        return self._suites[1]

    def run_with_indexes(self, command: str, timeout: float) -> Finished:
        """Runs an agent's command with the network of an unreviewed set-up, but none of `[sandbox] credentials`.

        It finds no environment, so that it may make its own and write lock files. What it installs is not kept."""
        slot = self.slot
        if any("GREENLOOP_TOOLS" in (suite.tests.setup or "") for suite in self._every_suite):
            # That is where the project's package manager comes from. The command may be what mends the set-up.
            with suppress(SetupFailed):
                self.set_up()
        slot.disown()
        self.check_out(self._tree, self._patch)
        cache = slot.download_cache(is_reviewed=False)
        command, env = self._shell.with_variables(command, self.suite.tests.env)
        policy = Policy(
            cwd=self.root,
            write=[cache, slot.tools],
            env={**toolchains.setup_variables(cache), "npm_config_yes": "true", **env},
            network=True,
            indexes_only=True,
            known_hosts=self._clone.folder / "known-hosts",
            timeout=timeout,
        )
        return self._shell.run(toolchains.as_setup(command), policy, None)

    @property
    def _patched(self) -> str:
        return self._clone.tree(self._tree, self._patch)

    @cached_property
    def _shell(self) -> Shell:
        factory = self.factory
        visible = self._visible(factory.base)
        return Shell(self.slot, self._clone, factory.base, visible, factory.settings, factory.hide, factory.stop)

    def _visible(self, tree: str) -> str:
        if "submodules" not in self.factory.settings.git.without:
            tree = self._clone.expanded(tree)
        return self._clone.without(tree, self._hidden) if self._hidden else tree

    def _stray_attributes(self, changed: Sequence[str], refused: Iterable[str]) -> list[str]:
        """The `.gitattributes` that git would obey for these files, though they are refused or ignored."""
        stray = [path for path in refused if posixpath.basename(path) == ".gitattributes"]
        if stray or not self._clone.rules.conversions.filters:
            return stray
        above = {(folder / ".gitattributes").as_posix() for path in changed for folder in Path(path).parents}
        return [path for path in sorted(above - self.files.keys()) if (self.root / path).is_file()]

    def _refusal(self, writes: Writes, path: str, old: bytes | None) -> str | None:
        file = self.root / path
        if path not in self.files and path.encode(errors="replace").decode() != path:
            return "its name is not UTF-8"
        if Path(os.path.realpath(file.parent)) != self.root.resolve() / Path(path).parent:
            return "a link has taken the place of its folder"
        if file.is_symlink():
            if not Path(os.path.realpath(file)).is_relative_to(self.root.resolve()) or file.readlink().is_absolute():
                return "it links out of the repository"
            if Path(os.path.realpath(file)).is_symlink():
                return "it is a loop of links"
            if manifests.is_manifest(path) or file.name == "conftest.py":
                return "it must be a plain file"
        elif file.is_file() and file.stat().st_size > LARGEST_FILE:
            return f"it is larger than {LARGEST_FILE:,} bytes"
        return self.factory.refusal(writes, path, old, file.read_bytes() if file.is_file() else None)
