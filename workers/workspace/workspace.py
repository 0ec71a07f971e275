"""A workspace: a tree checked out in a slot, the commands that run in it, and the patch that leaves it."""

import os
import posixpath
import re
import secrets
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from uv import find_uv_bin

from orchestrator.core.build_output import ANYWHERE, CACHES
from orchestrator.core.settings import Settings
from orchestrator.store.attempt import Superseded
from orchestrator.store.records import digest
from workers import ecosystems
from workers.ecosystems import manifests
from workers.files import check_room, remove
from workers.git.clone import Clone, Entry, Files, apply
from workers.git.git import join, split
from workers.sandbox import Finished, Policy, choose
from workers.workspace import credentials
from workers.workspace.build_output import why_litter
from workers.workspace.guard import Guard, Writes, scripts_of
from workers.workspace.slot import Origin, Slot, free_slot

LARGEST_FILE = 10_000_000
LARGEST_PATCH = 50_000_000
SETUP_SECONDS = 1800
# Tests that look at these must find what they would in the user's own shell.
_AS_IN_A_SHELL = {"CI": "true", "TERM": "xterm", "SHELL": "/bin/sh", "USER": "greenloop", "LOGNAME": "greenloop"}


class SetupFailed(Exception):
    def __init__(self, finished: Finished) -> None:
        super().__init__(f"The set-up command failed:\n{finished.output[-3000:]}")
        self.output = finished.output


@dataclass(frozen=True)
class WorkspaceFactory:
    """What every workspace of one step has in common."""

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
        return self.clone.edit(tree, dict([self.task_list])) if self.task_list else tree

    def refusal(self, writes: Writes, path: str, old: bytes | None, new: bytes | None) -> str | None:
        """Why this change to a file is not allowed, or None if it is."""
        tests = self.settings.tests
        is_script = path in scripts_of([tests.command or "", *tests.checks]) and path in self.clone.files(self.base)
        # A script that holds the tests themselves is the test-maker's.
        if is_script and not (self.guard.is_test(path) or self.guard.is_open(writes, path)):
            return "it runs the tests or a check, so it is protected"
        return self.guard.refusal(writes, path, old, new)

    @contextmanager
    def workspace(self, blind: bool = False, for_agent: bool = False) -> Iterator["Workspace"]:
        """A blind one comes from a pool that has never held a test, nor shared a cache with one that has."""
        pool = f"blind-{digest(repr(self.settings.tests.paths).encode())[:8]}" if blind else "whole"
        with free_slot(self.clone, pool, for_agent and not blind) as slot:
            yield Workspace(self, slot, self.guard.is_test if blind else None, for_agent)


@lru_cache(64)
def _manifests(clone: Clone, tree: str, setup: str) -> dict[str, Entry]:
    """The usual ones, and any file that the set-up command names."""
    named = set(map(posixpath.normpath, re.findall(r"[\w./-]+", setup)))
    return {path: entry for path, entry in clone.files(tree).items() if path in named or manifests.is_manifest(path)}


class Workspace:
    def __init__(
        self, factory: WorkspaceFactory, slot: Slot, hidden: Callable[[str], bool] | None, for_agent: bool
    ) -> None:
        self.factory, self.slot, self._hidden, self._for_agent = factory, slot, hidden, for_agent
        self.root = slot.work
        self._clone, self._sandbox = factory.clone, choose(factory.settings.sandbox.backend)
        self._tree, self._patch = "", b""
        self._locks: dict[str, bytes] = {}
        self._is_fresh = False
        self.import_roots: list[str] | None = None
        self.left_out: dict[str, str] = {}
        """The new files that the last `collect` took for nobody's work, though git does not ignore them, and why."""

    @property
    def files(self) -> Files:
        return self._clone.files(self._tree)

    def check_out(self, tree: str, patch: bytes = b"") -> None:
        """`patch` is the work so far of whoever works here, and `collect` goes on from it."""
        self._tree, self._patch, self._is_fresh = self._visible(tree), patch, False
        self.slot.reset(self._tree, self._sandbox.seals)
        if patch:
            apply(self.slot.git, "--index", patch)

    def collect(self, writes: Writes) -> tuple[bytes, dict[str, str]]:
        """The patch so far, and the reason for each change that was not allowed. Those changes are undone."""
        listed = split(self.slot.git("ls-files", "-z", "--modified", "--others", "--exclude-standard"))
        known = self.files
        new = [path for path in listed if path not in known and not self.slot.is_leftover(path.rstrip("/"))]
        litter = {path: reason for path in new if (reason := why_litter(self.root, path, known))}
        self.left_out = {path: reason for path, reason in litter.items() if not CACHES.match_file(path)}
        wanted = set(new) - litter.keys()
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

    def modified(self) -> set[str]:
        return set(split(self.slot.git("ls-files", "-z", "--modified")))

    def is_pristine(self) -> bool:
        """Whether commands have changed no file here, and added none but caches."""
        others = split(self.slot.git("ls-files", "-z", "--others", "--directory", "--no-empty-directory"))
        added = (path for path in others if not self.slot.is_leftover(path.rstrip("/")))
        return not self.modified() and all(map(ANYWHERE.match_file, added))

    def contents(self, paths: Iterable[str]) -> dict[str, bytes]:
        """Of those that are plain files, reached through no link."""
        root = self.root.resolve()
        plain = (
            path for path in paths if Path(os.path.realpath(root / path)) == root / path and (root / path).is_file()
        )
        return {path: (root / path).read_bytes() for path in plain if (root / path).stat().st_size <= LARGEST_FILE}

    def lock_files(self) -> dict[str, bytes]:
        """What `setup` made of the lock files, if the manifests are not the base's."""
        return self._locks

    @contextmanager
    def replaced(self, files: Mapping[str, bytes | None]) -> Iterator[None]:
        """For a while, these files have other content, or are gone."""
        before = self.contents(files)
        self._write({path: content for path, content in files.items() if path in before})
        try:
            yield
        finally:
            self._write(before)

    def as_set_up(self) -> AbstractContextManager[None]:
        """For a while, tracked files are as `setup` left them, which is how a fresh clone's tests find them."""
        origin = self.slot.origin
        return self.replaced(self.slot.rewritten if origin and origin.tree == self._patched else {})

    def set_up(self, afresh: bool = False) -> None:
        """Gives the tree that is here now an environment. It may undo what is not in the patch.

        `afresh`, that is what `setup` makes of this very tree in an empty folder, as in a fresh clone. Otherwise one
        that was made for the same manifests will do, unless it holds a build of other source."""
        tests, tree = self.factory.settings.tests, self._patched
        wanted = _manifests(self._clone, tree, tests.setup or "")
        ignored = credentials.ignored_files(self.factory.settings.sandbox.ignored, self._clone.url)
        changed = bool(tests.setup) and self._changes_manifests(tree)
        key = digest(repr((tests.setup, tests.env, wanted if tests.setup else None, ignored)).encode())
        origin, had = Origin(key=key, tree=tree, attempt=self.factory.attempt), self.slot.origin
        if had is None or had.key != key:
            fits = False
        elif not tests.setup or self._for_agent:
            fits = True
        else:
            fits = had == origin if afresh else had.tree == tree or not self.slot.holds_a_build
        if not fits:
            try:
                self._build_environment(origin, ignored, manifests.lock_files(wanted) if changed else [], afresh)
            finally:
                self.check_out(self._tree, self._patch)
        self._is_fresh = afresh
        # Once the change has landed, its manifests are the base's, and the lock files with them.
        self._locks = self.slot.lock_files if changed else {}
        self._write(self._locks)

    def run(self, command: str, timeout: float, env: Mapping[str, str] = {}) -> Finished:
        """Runs a command in the sandbox, without the network."""
        slot = self.slot
        # Other runs may reuse an environment, so they may not write to it. A fresh clone's tests may.
        if self._is_fresh and slot.sealed:
            slot.unseal()
        variables = {"PYTHONDONTWRITEBYTECODE": "1", **ecosystems.OFFLINE}
        # Ahead of any copy of the project that is installed, which would hold other code than the workspace's.
        if (self.root / "src").is_dir() and not (self.root / "src/__init__.py").exists():
            variables["PYTHONPATH"] = str(self.root / "src")
        policy = Policy(
            cwd=self.root,
            write=slot.scratch,
            read=[slot.tools, *([] if self._is_fresh else slot.sealed)],
            env={**variables, **self.factory.settings.tests.env, **env},
            timeout=timeout,
        )
        return self._execute(command, policy, self._patched if self._is_fresh else self._base)

    @property
    def _patched(self) -> str:
        return self._clone.tree(self._tree, self._patch)

    @property
    def _base(self) -> str:
        return self._visible(self.factory.base)

    def _execute(self, command: str, policy: Policy, committed: str, masked: Iterable[str] = ()) -> Finished:
        """Adds to the policy what every command gets. `committed` is the tree that git sees at HEAD."""
        slot, uv = self.slot, Path(find_uv_bin())
        slot.give_repository(committed, self.factory.base)
        if not (slot.tools / "bin/uv").exists():
            remove(slot.tools / "bin/uv")
            (slot.tools / "bin").mkdir(parents=True, exist_ok=True)
            (slot.tools / "bin/uv").symlink_to(uv)
        slot.out.mkdir(exist_ok=True)
        named = [Path(path).expanduser() for path in self.factory.settings.sandbox.read]
        env = {**_AS_IN_A_SHELL, **ecosystems.places(self.root, slot.tools), **policy.env}
        policy = replace(
            policy,
            write=[self.root, slot.out, *policy.write],
            read=[slot.throwaway, uv, *named, *policy.read],
            hide=self.factory.hide,
            env={name: value for name, value in env.items() if value or name not in ("CI", "PYTHONPATH")},
            path=[self.root / ".venv/bin", self.root / "node_modules/.bin", slot.tools / "bin", slot.tools / "uv/bin"],
        )
        finished = self._sandbox.run(command, policy, self.factory.stop)
        if finished.ended == "stopped":
            raise Superseded
        check_room(self._clone.folder.parent, Path(tempfile.gettempdir()))
        return replace(finished, output=credentials.masked(finished.output, masked))

    def _build_environment(self, origin: Origin, ignored: Mapping[str, bytes], locks: list[str], afresh: bool) -> None:
        if not self.factory.settings.tests.setup:
            self._empty(origin.tree, ignored)
            self.slot.keep_leftovers(origin, {}, {})
            return
        tree = self._manifests_alone(origin.tree) if self._for_agent else origin.tree
        listed = self.factory.task_list and self.factory.task_list[0]
        is_reviewed = self._clone.digest(tree, listed) == self._clone.digest(self._base, listed)
        if not is_reviewed and not self._known_hosts.exists():
            # Only for the hosts that it reaches.
            with suppress(SetupFailed):
                self._run_setup(self._base, self._base, ignored, is_reviewed=True)
        try:
            self._run_setup(tree, tree if afresh else self._base, ignored, is_reviewed)
        except SetupFailed:
            # Only a command can delete a new file that is to blame, so an agent then gets the base's environment.
            if is_reviewed or not self._for_agent or self._changes_manifests(tree):
                raise
            self._run_setup(tree := self._base, self._base, ignored, is_reviewed=True)
        modified = self.modified()
        contents = self.contents(modified)
        gone = {path: None for path in modified if not os.path.lexists(self.root / path)}
        self.slot.keep_leftovers(origin.but(tree=tree), self.contents(locks), {**contents, **gone})

    def _changes_manifests(self, tree: str) -> bool:
        setup = self.factory.settings.tests.setup or ""
        return _manifests(self._clone, tree, setup) != _manifests(self._clone, self._base, setup)

    def _manifests_alone(self, tree: str) -> str:
        """The base with the tree's manifests, and its new files empty. Work in progress must not keep an agent from
        the environment in which to mend it."""
        known = self._clone.files(self._base)
        files, wanted = self._clone.files(tree), _manifests(self._clone, tree, self.factory.settings.tests.setup or "")
        changes: dict[str, Entry | bytes | None] = {
            path: wanted.get(path, b"" if path in files else None)
            for path in self._clone.changed(self._base, tree)
            if path in wanted or manifests.is_manifest(path) or path not in known
        }
        return self._clone.edit(self._base, changes)

    @property
    def _known_hosts(self) -> Path:
        return self._clone.folder / "known-hosts"

    def _empty(self, tree: str, ignored: Mapping[str, bytes]) -> None:
        self.slot.clear()
        self.slot.reset(tree, self._sandbox.seals)
        self._write(ignored)

    def _run_setup(self, tree: str, committed: str, ignored: Mapping[str, bytes], is_reviewed: bool) -> None:
        """Set-up alone has the network: all of it for the user's commits and reviewed work, else package indexes."""
        settings, command = self.factory.settings, self.factory.settings.tests.setup or ""
        self._empty(tree, ignored)
        stale = ecosystems.own_builds(self.contents(_manifests(self._clone, tree, "")))
        self.slot.put_back_caches(command, is_reviewed, stale)
        cache = self.slot.folder.parent / ("cache" if is_reviewed else "cache-unreviewed")
        cache.mkdir(exist_ok=True)
        if re.search(r"\bpip3?\b", command) and not re.search(r"venv|uv sync|virtualenv", command):
            command = f"uv venv --seed --quiet && {command}"
        variables, home_files = credentials.credentials(settings.sandbox.credentials)
        policy = Policy(
            cwd=self.root,
            write=[cache, self.slot.tools],
            env={**ecosystems.installing(cache), **variables, **settings.tests.env},
            home_files=home_files,
            network=True,
            indexes_only=not is_reviewed,
            known_hosts=self._known_hosts,
            timeout=SETUP_SECONDS,
        )
        finished = self._execute(ecosystems.BEFORE_SETUP + command, policy, committed, variables.values())
        if finished.status or finished.ended:
            raise SetupFailed(finished)

    def _write(self, files: Mapping[str, bytes | None]) -> None:
        for path, content in files.items():
            file = self.root.resolve() / path
            if Path(os.path.realpath(file)) != file:
                continue
            if content is None or not file.is_file():
                remove(file)
            if content is not None:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)

    def _visible(self, tree: str) -> str:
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
            if manifests.is_manifest(path) or file.name == "conftest.py":
                return "it must be a plain file"
        elif file.is_file() and file.stat().st_size > LARGEST_FILE:
            return f"it is larger than {LARGEST_FILE:,} bytes"
        return self.factory.refusal(writes, path, old, file.read_bytes() if file.is_file() else None)
