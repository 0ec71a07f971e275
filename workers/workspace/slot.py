"""A slot is a reusable folder on a worker: a work tree, what `setup` left in it, and a throwaway repository."""

import itertools
import json
import os
import posixpath
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from orchestrator.core.build_output import ANYWHERE
from orchestrator.core.frozen import Frozen
from workers.ecosystems import manifests
from workers.ecosystems.toolchains import BOOKKEEPING, COMPILER_CACHES, DOWNLOADS, ENVIRONMENTS, SCRATCH, SLOW_CACHES
from workers.files import locked, remove, signature
from workers.git.clone import Clone
from workers.git.git import Git, GitError, join, split

_PACKS_BEFORE_REBUILD = 50
LARGEST_FILE = 10_000_000


class Origin(Frozen):
    """What an environment was set up from."""

    key: str
    """A digest of the settings and the manifests."""
    tree: str
    attempt: str


class Slot:
    def __init__(self, clone: Clone, folder: Path) -> None:
        self.folder, self._clone = folder, clone
        self.work, self.out, self.tools = folder / "work", folder / "out", folder / "tools"
        self.throwaway, self.history = folder / "git", folder / "history"
        self.git = Git(clone.git.directory, self.work, folder / "index")
        self._copies, self._state_file = folder / "copies", folder / "state.json"
        self._kept, self._trash = folder / "kept", folder / "trash"
        self._state: dict[str, Any] = {}
        with suppress(OSError, ValueError):
            self._state = json.loads(self._state_file.read_text())
        (folder / "index.lock").unlink(missing_ok=True)

    @property
    def origin(self) -> Origin | None:
        return Origin(**self._state["origin"]) if "origin" in self._state else None

    @property
    def holds_a_build(self) -> bool:
        """Whether `setup` made anything from the source, so that its work fits no other tree."""
        made = (path for path in (*self.leftovers, *self._state.get("rewritten", ())) if not _is_environment(path))
        others = [path for path in made if not (manifests.is_lock_file(path) or _is_bookkeeping(path))]
        copied = any('"editable":true' not in "".join(each.split()) for each in self.python_installs)
        return copied or not all(ANYWHERE.match_file(path) or ANYWHERE.match_file(f"{path}/") for path in others)

    def has_python(self, project: Path) -> bool:
        """Whether `setup` made a virtual environment in this folder, in one above it or in one below."""
        near = (each for each in self.sealed if project.is_relative_to(each.parent) or each.is_relative_to(project))
        return any((folder / "pyvenv.cfg").exists() for folder in near)

    @property
    def python_installs(self) -> list[str]:
        """The record of each Python package that `setup` installed from this work tree."""
        patterns = ("lib/*/site-packages/*.dist-info/direct_url.json", "*.dist-info/direct_url.json")
        found = (file for folder in self.sealed for pattern in patterns for file in folder.glob(pattern))
        records = (file.read_text(errors="replace") for file in found if file.is_file())
        return [record for record in records if self.work.as_uri() in record]

    @property
    def rewritten(self) -> dict[str, bytes | None]:
        """The tracked files that `setup` changed or deleted."""
        copies = {path: self._copies / path for path in self._state.get("rewritten", ())}
        return {path: copy.read_bytes() if copy.is_file() else None for path, copy in copies.items()}

    @property
    def leftovers(self) -> dict[str, int]:
        left: dict[str, int] = self._state.get("leftovers", {})
        return left

    @property
    def sealed(self) -> list[Path]:
        """The leftovers that are too large to copy, and so are read-only."""
        return [self.work / path for path in self.leftovers if _is_environment(path)]

    @property
    def scratch(self) -> list[Path]:
        return [self.work / path for left in self.leftovers for path in _scratch_in(left)]

    @property
    def lock_files(self) -> dict[str, bytes]:
        """The lock files that `setup` brought up to date."""
        return {path: (self._copies / path).read_bytes() for path in self._state.get("locks", ())}

    def is_leftover(self, path: str) -> bool:
        """Whether `setup` left this file, or the environment or cache that it lies in."""
        if (left := next((each for each in self.leftovers if f"{path}/".startswith(f"{each}/")), None)) is None:
            return False
        return _is_environment(left) or _is_bookkeeping(left, exactly=True) or os.path.lexists(self._copies / path)

    def modified(self) -> set[str]:
        """The files that differ from what a checkout writes. git alone would add those that were committed before
        their attributes were, and those whose filter does not give the same bytes twice."""
        listed = set(split(self.git("ls-files", "-z", "--modified")))
        if not (plain := self.contents(listed)):
            return listed
        with tempfile.TemporaryDirectory(dir=self.folder) as folder:
            self.git.attempt("checkout-index", f"--prefix={folder}/", "-z", "--stdin", input=join([*plain]))
            return listed - {path for path in plain if _is_same(self.work / path, Path(folder, path))}

    def contents(self, paths: Iterable[str]) -> dict[str, bytes]:
        """The content of those paths that are plain files, reached through no link."""
        root = self.work.resolve()
        plain = (path for path in paths if _is_direct(root / path) and (root / path).is_file())
        return {path: (root / path).read_bytes() for path in plain if (root / path).stat().st_size <= LARGEST_FILE}

    def write(self, files: Mapping[str, bytes | None]) -> None:
        """Writes or deletes files, and follows no link."""
        for path, content in files.items():
            if not _is_direct(file := self.work.resolve() / path):
                continue
            if content is None or not file.is_file():
                remove(file)
            if content is not None:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content)

    def reset(self, tree: str, trust_seals: bool) -> None:
        """Leaves exactly `tree` and what `setup` left."""
        try:
            if not self._restore_leftovers(trust_seals and not self._state.get("unsealed")):
                self.clear()
            elif self._state.get("unsealed"):
                self._save(unsealed=False)
            self._check_out(tree)
        except (GitError, OSError):
            self.wipe()
            self._check_out(tree)

    def wipe(self) -> None:
        self._state = {}
        remove(self._state_file)
        remove(self.folder)

    @contextmanager
    def cleared(self) -> Iterator[None]:
        """Clears the slot, and deletes its old files while the block runs. An environment has many thousands."""
        self.clear(keep_trash=True)
        with ThreadPoolExecutor(1) as pool:
            # What cannot be deleted now is in nobody's way, and the next clearing tries again.
            pool.submit(remove, self._trash)
            yield

    def clear(self, keep_trash: bool = False) -> None:
        """Empties the slot, and puts its download and compiler caches aside for the next set-up."""
        if kept := self._state.get("caches"):
            folders = {posixpath.dirname(path) for path in ("", *self.leftovers)}
            built = [posixpath.join(folder, path) for folder in folders for path in COMPILER_CACHES]
            places = [(self.tools, "tools", DOWNLOADS), (self._copies, "work", built)]
            for source, name, paths in places:
                for path in (path for path in paths if _is_plain_folder(source, path)):
                    remove(target := self._kept / kept / name / path)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    (source / path).rename(target)
        self._state = {name: self._state[name] for name in self._state.keys() & {"committed", "command"}}
        self._save()
        remove(self._trash)
        for each in (self.work, self.tools, self._copies, self.out, self.folder / "index"):
            if keep_trash:
                with suppress(OSError):
                    self._trash.mkdir(exist_ok=True)
                    each.rename(self._trash / each.name)
            remove(each)

    def put_back_caches(self, command: str, is_reviewed: bool, stale: Sequence[str]) -> None:
        """Restores the caches, less the `stale` patterns: what was built from the project's own source.

        What unreviewed code could write to is never given to a set-up that has the whole network."""
        if self._state.get("command") != command:
            remove(self._kept)
        name = "reviewed" if is_reviewed else "unreviewed"
        kept = self._kept / name
        if not kept.exists() and (self._kept / "reviewed").exists():
            remove(seed := self._kept / "seed")
            _copy(self._kept / "reviewed", seed)
            seed.rename(kept)
        self._save(command=command, caches=name)
        for each in [each for pattern in stale for each in (kept / "work").glob(f"**/{pattern}")]:
            remove(each)
        for folder in (self.tools, self.work):
            folder.mkdir(exist_ok=True)
            _move_into(kept / folder.name, folder)

    def download_cache(self, is_reviewed: bool) -> Path:
        """The folder for installers' caches, which the pool shares. Nothing flows from the unreviewed one."""
        reviewed = self.folder.parent / "cache"
        cache = reviewed if is_reviewed else reviewed.with_name("cache-unreviewed")
        cache.mkdir(exist_ok=True)
        for name in SLOW_CACHES:
            if (reviewed / name).is_dir() and not os.path.lexists(cache / name):
                remove(seed := self.folder / "seed")
                # Another set-up may be writing to the one, or have made the other. The installer then downloads more.
                with suppress(OSError):
                    _copy(reviewed / name, seed)
                    seed.rename(cache / name)
        return cache

    def disown(self) -> None:
        """Forgets the environment, so that the next set-up starts afresh and keeps nothing that is here as a cache."""
        self._state = {name: self._state[name] for name in self._state.keys() & {"committed", "command"}}
        self._save()

    def unseal(self) -> None:
        """Notes that a command may write to the environments, so that the next reset looks for changes."""
        self._save(unsealed=True)

    def keep_leftovers(self, origin: Origin, locks: Mapping[str, bytes], rewritten: Mapping[str, bytes | None]) -> None:
        """Records what is untracked now as the work of `setup`."""
        paths = [path.rstrip("/") for path in split(self.git("ls-files", "-z", "--others", "--directory"))]
        paths = [path for path in paths if not path.endswith("__pycache__") and path not in locks]
        for path, content in {**rewritten, **locks}.items():
            if content is not None:
                (self._copies / path).parent.mkdir(parents=True, exist_ok=True)
                (self._copies / path).write_bytes(content)
        for top in paths:
            for path in [] if (self.work / top).is_symlink() else _scratch_in(top):
                remove(self.work / path)
                (self.work / path).mkdir()
        for path in paths:
            if not _is_environment(path):
                _copy(self.work / path, self._copies / path)
        leftovers = {path: self._signature(path) for path in paths}
        self._save(origin=origin.model_dump(), leftovers=leftovers, locks=[*locks], rewritten=[*rewritten])

    def give_repository(self, tree: str, base: str) -> None:
        """One commit of `tree`, and the base's nearest tag. It lies outside the work tree, and is read-only."""
        packs = self.throwaway / "objects/pack"
        had = self._state.get("committed")
        if had != tree:
            git = Git(self.throwaway, self.work)
            # The clone may have been made anew since.
            gone = had is None or self._clone.git.attempt("cat-file", "-e", f"{had}^{{tree}}").returncode
            if gone or len(list(packs.glob("*.pack"))) > _PACKS_BEFORE_REBUILD:
                had = None
                remove(self.throwaway)
                packs.mkdir(parents=True)
                (self.throwaway / "config").write_text("[core]\n\trepositoryformatversion = 0\n")
            commit = self._clone.commit(f"{tree}^{{tree}}", [], "The base")
            wanted = f"{commit}\n" + (f"^{had}^{{tree}}\n" if had else "")
            self._clone.git(
                "pack-objects", "--revs", "--quiet", "--window=0", str(packs / "pack"), input=wanted.encode()
            )
            tag = self._clone.git.attempt("describe", "--tags", "--abbrev=0", base).stdout.decode().strip()
            refs = ["refs/heads/main", *([f"refs/tags/{tag}"] if tag else [])]
            (self.throwaway / "refs").mkdir(exist_ok=True)
            (self.throwaway / "packed-refs").write_text("".join(f"{commit} {ref}\n" for ref in refs))
            (self.throwaway / "HEAD").write_text("ref: refs/heads/main\n")
            git("read-tree", commit)
            self._save(committed=tree)
        self._point_to(self.throwaway)

    def give_history(self, tree: str, base: str) -> None:
        """The repository of a fresh clone: `tree` as a commit on `base`, and the tags. It borrows the clone's objects.

        Commands may write to it, so it is made anew for each."""
        source = self._clone.git.directory
        commit = base if tree == base else self._clone.commit(f"{tree}^{{tree}}", [base], "The change")
        remove(self.history)
        for folder in ("objects/info", "refs"):
            (self.history / folder).mkdir(parents=True)
        tags = self._clone.git("for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        (self.history / "packed-refs").write_bytes(f"{commit} refs/heads/main\n".encode() + tags)
        (self.history / "objects/info/alternates").write_bytes(os.fsencode(source / "objects") + b"\n")
        (self.history / "config").write_text("[core]\n\trepositoryformatversion = 0\n")
        (self.history / "HEAD").write_text("ref: refs/heads/main\n")
        if (source / "shallow").exists():
            shutil.copy(source / "shallow", self.history)
        Git(self.history, self.work)("read-tree", commit)
        self._point_to(self.history)

    def _point_to(self, repository: Path) -> None:
        remove(self.work / ".git")
        (self.work / ".git").write_bytes(b"gitdir: " + os.fsencode(repository) + b"\n")

    def _check_out(self, tree: str) -> None:
        self.work.mkdir(parents=True, exist_ok=True)
        remove(self.work / ".git")
        self.git("read-tree", "--reset", "-u", tree)
        kept = (f"--exclude=/{literally(path)}" for path in self.leftovers)
        self.git("clean", "-ffdxq", *kept)

    def _restore_leftovers(self, trust_seals: bool) -> bool:
        """Puts back what `setup` left. False if an environment has been changed, which only `setup` can mend."""
        restored = {}
        for path, expected in self.leftovers.items():
            place = self.work / path
            if place.parent.resolve() != self.work.resolve() / Path(path).parent:
                return False
            if _is_environment(path):
                if not place.exists() or (not trust_seals and self._signature(path) != expected):
                    return False
            elif signature(place) != expected:
                remove(place)
                _copy(self._copies / path, place)
                restored[path] = signature(place)
        for folder in self.scratch:
            if folder.resolve() != self.work.resolve() / folder.relative_to(self.work):
                return False
            for each in folder.iterdir():
                remove(each)
        if restored:
            self._save(leftovers=self.leftovers | restored)
        return True

    def _signature(self, path: str) -> int:
        scratch = (self.work / each for each in _scratch_in(path))
        return signature(self.work / path) - sum(map(signature, scratch))

    def _save(self, **changes: Any) -> None:
        self._state |= changes
        self.folder.mkdir(parents=True, exist_ok=True)
        self._state_file.write_text(json.dumps(self._state))


@contextmanager
def free_slot(clone: Clone, pool: str, for_agent: bool = False) -> Iterator[Slot]:
    """Locks a slot of the pool. An agent holds one for minutes, so it shares only the first with test runs,
    which would otherwise be driven from slot to slot and set up each."""
    with ExitStack() as stack:
        for number in itertools.count():
            name = f"agent-{number}" if for_agent and number else str(number)
            with suppress(BlockingIOError):
                stack.enter_context(locked(clone.folder / pool / f"{name}.lock", wait=False))
                break
        yield Slot(clone, clone.folder / pool / name)


def _is_environment(path: str) -> bool:
    return path.rpartition("/")[2] in ENVIRONMENTS


def _is_bookkeeping(path: str, exactly: bool = False) -> bool:
    return any(f"/{path}".endswith(f"/{each}") if exactly else f"/{each}/" in f"/{path}/" for each in BOOKKEEPING)


def _scratch_in(leftover: str) -> list[str]:
    """The folders that tools may write to in one that `setup` left."""
    folder, name = posixpath.split(leftover)
    return [posixpath.join(folder, path) for path in SCRATCH if path.partition("/")[0] == name]


def _move_into(source: Path, target: Path) -> None:
    """Moves what a folder holds into another, where that has nothing in its place."""
    for each in [*source.glob("*")]:
        if not os.path.lexists(there := target / each.name):
            each.rename(there)
        elif all(folder.is_dir() and not folder.is_symlink() for folder in (each, there)):
            _move_into(each, there)


def _is_same(file: Path, other: Path) -> bool:
    if other.is_symlink() or not other.is_file() or (file.stat().st_mode ^ other.stat().st_mode) & stat.S_IXUSR:
        return False
    return file.read_bytes() == other.read_bytes()


def _is_direct(path: Path) -> bool:
    return Path(os.path.realpath(path)) == path


def _is_plain_folder(root: Path, path: str) -> bool:
    return (root / path).is_dir() and (root / path).resolve() == root.resolve() / path


def literally(path: str) -> str:
    return "".join(f"\\{each}" if each in "\\*?[ " else each for each in path)


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and not source.is_symlink():
        shutil.copytree(source, target, symlinks=True)
    else:
        shutil.copy2(source, target, follow_symlinks=False)
