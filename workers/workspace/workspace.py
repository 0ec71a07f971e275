"""A workspace: a tree checked out in a slot, the commands that run in it, and the patch that leaves it."""

import re
import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from uv import find_uv_bin

from orchestrator.core.litter import ANYWHERE
from orchestrator.core.settings import Settings
from orchestrator.store.attempt import Superseded
from orchestrator.store.records import digest
from workers.workspace import ecosystems, lent, manifests
from workers.workspace.clone import Clone, Entry, Files, apply
from workers.workspace.files import check_room, remove
from workers.workspace.git import join, split
from workers.workspace.guard import Guard, Writes, scripts_of
from workers.workspace.litter import is_litter
from workers.workspace.sandbox import Finished, Policy, choose
from workers.workspace.slot import Slot, free_slot

LARGEST_FILE = 10_000_000
LARGEST_PATCH = 50_000_000
SETUP_SECONDS = 1800


class SetupFailed(Exception):
    def __init__(self, finished: Finished) -> None:
        super().__init__(f"The set-up command failed:\n{finished.output[-3000:]}")
        self.output = finished.output


@dataclass(frozen=True)
class Site:
    """What every workspace of one step has in common."""

    clone: Clone
    base: str
    settings: Settings
    guard: Guard
    hide: Sequence[Path]
    stop: threading.Event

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
            yield Workspace(self, slot, self.guard.is_test if blind else None)


@lru_cache(64)
def _manifests(clone: Clone, tree: str) -> dict[str, Entry]:
    return {path: entry for path, entry in clone.files(tree).items() if manifests.is_manifest(path)}


class Workspace:
    def __init__(self, site: Site, slot: Slot, hidden: Callable[[str], bool] | None) -> None:
        self.site, self.slot, self._hidden = site, slot, hidden
        self.root = slot.work
        self._clone, self._sandbox = site.clone, choose(site.settings.sandbox.backend)
        self._tree, self._patch = "", b""
        self._locks: dict[str, bytes] = {}

    @property
    def files(self) -> Files:
        return self._clone.files(self._tree)

    def check_out(self, tree: str, patch: bytes = b"") -> None:
        """`patch` is the work so far of whoever works here, and `collect` goes on from it."""
        self._tree, self._patch = self._visible(tree), patch
        self.slot.reset(self._tree, self._sandbox.seals)
        if patch:
            apply(self.slot.git, "--index", patch)

    def collect(self, writes: Writes) -> tuple[bytes, dict[str, str]]:
        """The patch so far, and the reason for each change that was not allowed. Those changes are undone."""
        listed = split(self.slot.git("ls-files", "-z", "--modified", "--others", "--exclude-standard"))
        known = self.files
        paths = [
            path
            for path in dict.fromkeys(listed)
            if path in known
            or not (path.endswith("/") or self.slot.is_leftover(path) or is_litter(self.root, path, known))
        ]
        if not paths:
            return self._patch, {}
        old = self._clone.read(self._tree, paths)
        refused = {path: reason for path in paths if (reason := self._refusal(writes, path, old.get(path)))}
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
        plain = (path for path in paths if (root / path).resolve() == root / path and (root / path).is_file())
        return {path: (root / path).read_bytes() for path in plain if (root / path).stat().st_size <= LARGEST_FILE}

    def lock_files(self) -> dict[str, bytes]:
        """What `setup` made of the lock files, if the manifests are not the base's."""
        return self._locks

    @contextmanager
    def replaced(self, path: str, content: bytes) -> Iterator[None]:
        """For a while, a file has other content and does not count as modified."""
        (self.root / path).write_bytes(content)
        self.slot.git("update-index", "--", path)
        yield
        self.slot.git("read-tree", "--reset", "-u", self._tree)

    def set_up(self) -> None:
        """Makes the environment match the manifests that are here now. It may undo what is not in the patch."""
        tests = self.site.settings.tests
        tree = self._clone.tree(self._tree, self._patch)
        wanted = _manifests(self._clone, tree)
        ignored = lent.ignored_files(self.site.settings.sandbox.ignored, self._clone.url)
        changed = bool(tests.setup) and wanted != _manifests(self._clone, self._visible(self.site.base))
        key = digest(repr((tests.setup, tests.env, wanted if tests.setup else None, ignored)).encode())
        if self.slot.environment != key:
            self.slot.wipe()
            try:
                if tests.setup:
                    self._run_setup(tests.setup, tree, wanted, ignored)
                else:
                    self.slot.reset(tree, self._sandbox.seals)
                    self._write(ignored)
                locks = manifests.lock_files(wanted) if changed else []
                self.slot.keep_leftovers(key, self.contents(locks))
            finally:
                self.check_out(self._tree, self._patch)
        # Once the change has landed, its manifests are the base's, and the lock files with them.
        self._locks = self.slot.lock_files if changed else {}
        self._write(self._locks)

    def run(self, command: str, timeout: float, env: Mapping[str, str] = {}, cache: Path | None = None) -> Finished:
        """With a `cache` it is the set-up, which alone has the network and may write to the environment."""
        slot, settings = self.slot, self.site.settings
        slot.give_repository(self._visible(self.site.base), self.site.base)
        uv = Path(find_uv_bin())
        if not (slot.tools / "bin/uv").exists():
            remove(slot.tools / "bin/uv")
            (slot.tools / "bin").mkdir(parents=True, exist_ok=True)
            (slot.tools / "bin/uv").symlink_to(uv)
        slot.out.mkdir(exist_ok=True)
        named = [Path(path).expanduser() for path in settings.sandbox.read]
        variables, files = lent.credentials(settings.sandbox.credentials if cache else ())
        policy = Policy(
            cwd=self.root,
            write=[self.root, slot.out, *([cache, slot.tools] if cache else slot.scratch)],
            read=[slot.throwaway, uv, *named, *([] if cache else [slot.tools, *slot.sealed])],
            hide=self.site.hide,
            env={**self._variables(cache), **variables, **settings.tests.env, **env},
            home_files=files,
            path=[self.root / ".venv/bin", self.root / "node_modules/.bin", slot.tools / "bin"],
            network=cache is not None,
            timeout=timeout,
        )
        finished = self._sandbox.run(command, policy, self.site.stop)
        if finished.ended == "stopped":
            raise Superseded
        check_room(self._clone.folder.parent, Path(tempfile.gettempdir()))
        return replace(finished, output=lent.masked(finished.output, variables.values()))

    def _run_setup(self, command: str, tree: str, wanted: Mapping[str, Entry], ignored: Mapping[str, bytes]) -> None:
        # Set-up has the network, so of what agents wrote it gets the manifests alone, and the names of new files.
        base = self._visible(self.site.base)
        known, files = self._clone.files(base), self._clone.files(tree)
        changes: dict[str, Entry | bytes | None] = {
            path: wanted.get(path, b"" if path in files else None)
            for path in self._clone.changed(base, tree)
            if manifests.is_manifest(path) or path not in known
        }
        self.slot.reset(self._clone.edit(base, changes), self._sandbox.seals)
        self._write(ignored)
        cache = self.slot.folder.parent / "cache"
        cache.mkdir(exist_ok=True)
        if re.search(r"\bpip3?\b", command) and not re.search(r"venv|uv sync|virtualenv", command):
            command = f"uv venv --seed --quiet && {command}"
        finished = self.run(ecosystems.BEFORE_SETUP + command, SETUP_SECONDS, cache=cache)
        if finished.status or finished.ended:
            raise SetupFailed(finished)

    def _variables(self, cache: Path | None) -> dict[str, str]:
        variables = {"CI": "true", "NO_COLOR": "1", **ecosystems.places(self.root, self.slot.tools)}
        if cache:
            # Copies, as a hard link would let one workspace write into the environment of another.
            return variables | {"XDG_CACHE_HOME": str(cache), "UV_COMPILE_BYTECODE": "1", "UV_LINK_MODE": "copy"}
        # Ahead of any copy of the project that is installed, which would hold other code than the workspace's.
        if (self.root / "src").is_dir() and not (self.root / "src/__init__.py").exists():
            variables["PYTHONPATH"] = str(self.root / "src")
        return variables | {"PYTHONDONTWRITEBYTECODE": "1", **ecosystems.OFFLINE}

    def _write(self, files: Mapping[str, bytes]) -> None:
        for path, content in files.items():
            file = self.root.resolve() / path
            if file.resolve() == file:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)

    def _visible(self, tree: str) -> str:
        return self._clone.without(tree, self._hidden) if self._hidden else tree

    def _refusal(self, writes: Writes, path: str, old: bytes | None) -> str | None:
        file = self.root / path
        if file.parent.resolve() != self.root.resolve() / Path(path).parent:
            return "a link has taken the place of its folder"
        if file.is_symlink():
            if not file.resolve().is_relative_to(self.root.resolve()) or file.readlink().is_absolute():
                return "it links out of the repository"
            if manifests.is_manifest(path) or file.name == "conftest.py":
                return "it must be a plain file"
        elif file.is_file() and file.stat().st_size > LARGEST_FILE:
            return f"it is larger than {LARGEST_FILE:,} bytes"
        return self.site.refusal(writes, path, old, file.read_bytes() if file.is_file() else None)
