"""A worker's bare clone of a repository, and the trees that patches make in it. All of it is a cache."""

import hashlib
import os
import re
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote

from orchestrator.core.errors import InputError
from orchestrator.core.git_conversions import LFS
from workers.files import locked, remove
from workers.git.filters import FilterRules
from workers.git.git import Git, GitError, is_trusted, join, split
from workers.git.submodules import SUBMODULE as SUBMODULE
from workers.git.submodules import Submodules, Superproject

Entry = tuple[str, str]
"""A file's mode, and the id of its content."""
Files = Mapping[str, Entry]
PLAIN = ("100644", "100755")
FILTER, ENCODING = "filter", "working-tree-encoding"
NOBODY = ("greenloop", "greenloop@localhost")
_ATTRIBUTES = re.compile(r"(^|/)\.gitattributes$")
_NO_VALUE = ("unspecified", "unset", "set", "")


class PatchError(Exception):
    """A patch does not apply to its tree."""


class CommitMissing(InputError):
    """The repository has no such commit."""


class Clone:
    """A bare clone, with cached operations on its trees. It can be deleted and made again at any time."""

    def __init__(
        self, folder: Path, url: str, rules: FilterRules | None = None, serves: Callable[[str], bool] = bool
    ) -> None:
        """`serves` says whether a submodule may be fetched from a URL."""
        self.url, self.folder, self.rules = url, folder, rules or FilterRules()
        self.git = Git(folder / "clone.git")
        self._submodules = Submodules(self.git, serves)
        self.expanded, self.gitlinks = lru_cache(64)(self._expanded), lru_cache(64)(self._gitlinks)
        self.with_file = lru_cache(64)(self._with_file)
        self._caches = (
            lru_cache(256)(self._tree),
            lru_cache(16)(self._files),
            lru_cache(256)(self._digest),
            lru_cache(64)(self._without),
            lru_cache(64)(self._converted),
            lru_cache(16)(self._attribute_texts),
        )
        self.tree, self.files, self.digest, self.without, self.converted, self._texts_of = self._caches

    def fetch(self, commit: str) -> None:
        """Fetches a commit and its history, unless the clone has it already."""
        # The ref is written last, so its presence means that the commit is complete.
        ref = self.git.directory / "refs/fetched" / commit
        if ref.exists():
            return
        serving = self._upload_pack()
        with locked(self.folder / "clone.lock"):
            if not (self.git.directory / "objects").exists():
                self.forget()
                self._create()
            if ref.exists():
                return
            for stale in (*self.git.directory.glob("*.lock"), *self.git.directory.glob("refs/**/*.lock")):
                # The index of a tree that is being made is locked without this lock.
                if stale.name.startswith("index-"):
                    continue
                stale.unlink()
            wanted = (f"+{commit}:refs/fetched/{commit}", "+refs/tags/*:refs/tags/*")
            options = ("--quiet", "--update-shallow", *serving)
            try:
                Git(self.git.directory, as_user=True)("fetch", *options, "--", self.url, *wanted)
            except GitError as error:
                if "not our ref" in str(error) or "unadvertised" in str(error):
                    raise CommitMissing(
                        f"The commit {commit} cannot be fetched from {self.url}. Push it first."
                    ) from None
                if "repository corruption" in str(error):
                    raise InputError(
                        f"git cannot read all the history and tags of {self.url}. `git fsck` there names what is lost."
                    ) from None
                raise
            if LFS in self.rules.programs:
                # That is where git-lfs looks for `.lfsconfig`.
                self.git("update-ref", "--no-deref", "HEAD", commit)

    def _upload_pack(self) -> list[str]:
        """Options with which git reads a repository on this machine whoever owns it, if the user's git works there.

        `safe.directory` names a checkout, while a fetch asks for its `.git`, and drops what the environment sets."""
        root = Path(unquote(self.url.removeprefix("file://")) if self.url.startswith("file:") else self.url)
        if not (root.is_absolute() and root.is_dir()):
            return []
        if not is_trusted(root):
            raise InputError(
                f"{root} belongs to another user than the worker's, so git will not read it. "
                f"If you trust it, run this as the worker's user: git config --global --add safe.directory {root}"
            )
        return ["--upload-pack=git -c 'safe.directory=*' upload-pack"]

    def _create(self) -> None:
        """Creates the clone. A local repository's objects are copied as they are, as a fetch would pack them all anew.

        No ref is copied, so the fetch that follows checks for each object that it needs, and gets any that the
        repository borrows from another or was repacking at the time.
        """
        copy, objects = self.folder / "copy.git", self.git.directory / "objects"
        self.rules.write(self.git.directory)
        self.git("init", "--bare", "--template=", "--quiet")
        if not self.url.startswith("/"):
            return
        copying = ("clone", "--bare", "--template=", "--quiet", "--no-hardlinks", "--reject-shallow")
        try:
            remove(copy)
            if (
                Git(copy, as_user=True).attempt(*copying, *self._upload_pack(), "--", self.url, str(copy)).returncode
                == 0
            ):
                remove(copy / "objects/info")
                remove(objects)
                (copy / "objects").rename(objects)
        finally:
            remove(copy)

    def keep(self, commit: str) -> None:
        """Notes a commit that was made here, so that it is not fetched."""
        (self.git.directory / "refs/fetched" / commit).write_text(f"{commit}\n")

    def mend(self) -> None:
        """Deletes the clone if `git fsck` finds it damaged, so that the next attempt makes it anew."""
        self.forget()
        with locked(self.folder / "clone.lock"):
            if self.git.attempt("fsck", "--no-dangling", "--no-progress").returncode:
                remove(self.git.directory)

    def forget(self) -> None:
        """Clears the in-memory caches."""
        for cache in (*self._caches, self.expanded, self.gitlinks, self.with_file):
            cache.cache_clear()

    def read(self, tree: str, paths: Iterable[str]) -> dict[str, bytes]:
        """The content of those of `paths` that the tree has, with any filter and encoding of a checkout's."""
        stored = self.stored(tree, paths)
        converted = [path for path in stored if path in self.converted(tree)]
        if not converted:
            return stored
        with self._work_tree(tree) as (git, root):
            git("checkout-index", "-z", "--stdin", input=join(converted))
            return stored | {path: (root / path).read_bytes() for path in converted}

    def try_checkout(self, tree: str, paths: list[str]) -> None:
        """Raises GitError if a filter cannot give these files their content."""
        with self._work_tree(tree) as (git, _):
            git("checkout-index", "-z", "--stdin", input=join(paths))

    def readable(self, tree: str, paths: Iterable[str]) -> dict[str, bytes]:
        """Files as a model reads them: as `read` gives them, but in UTF-8 despite a `working-tree-encoding`."""
        stored = self.stored(tree, paths)
        return stored | self.read(tree, (path for path in stored if FILTER in self.converted(tree).get(path, ())))

    def unfiltered(self, tree: str, paths: Iterable[str]) -> str:
        """The tree with these paths as `readable` gives them. It is for making diffs, and must never be landed."""
        filtered = self.readable(tree, (path for path in paths if FILTER in self.converted(tree).get(path, ())))
        ids = {path: self.git.text("hash-object", "-w", "--stdin", input=each) for path, each in filtered.items()}
        return self.edit(tree, {path: (self.files(tree)[path][0], id) for path, id in ids.items()})

    def stored(self, tree: str, paths: Iterable[str]) -> dict[str, bytes]:
        """The content of those of `paths` that the tree has, byte for byte as git stores it."""
        files = self.files(tree)
        present = [path for path in paths if path in files and files[path][0] != SUBMODULE]
        if not present:
            return {}
        batch = self.git("cat-file", "--batch", input="".join(f"{files[path][1]}\n" for path in present).encode())
        contents, at = {}, 0
        for path in present:
            start = batch.index(b"\n", at) + 1
            if not (size := batch[at:start].split()[-1]).isdigit():
                raise GitError(f"The clone has lost the content of {path}.")
            contents[path], at = batch[start : start + int(size)], start + int(size) + 1
        return contents

    def text(self, tree: str, path: str) -> str:
        return self.readable(tree, [path]).get(path, b"").decode(errors="replace")

    def grep(self, tree: str, pattern: str, *flags: str) -> list[str]:
        """The text files of a tree in which `git grep` finds the pattern."""
        return [
            each.partition(":")[2]
            for each in split(self.git.attempt("grep", "-lzI", *flags, "-e", pattern, tree).stdout)
        ]

    def attribute_text(self, tree: str) -> str:
        """Every line that gives attributes to the tree's files, the user's own included."""
        files = tuple(each for each in self.files(tree).items() if _ATTRIBUTES.search(each[0]) and each[1][0] in PLAIN)
        own = self.rules.conversions
        return "\n".join((own.default_attributes, *self._texts_of(files), own.attributes))

    def encoding(self, tree: str, path: str) -> str | None:
        """The `working-tree-encoding` of a path, which the tree need not have yet."""
        if ENCODING not in self.attribute_text(tree):
            return None
        return self.attributes(tree, [path]).get(path, {}).get(ENCODING)

    def attributes(self, tree: str, paths: list[str]) -> dict[str, dict[str, str]]:
        """The filter and the encoding of each path that has either. A filter that the user lacks does nothing."""
        with self._index(tree) as git:
            said = split(git("check-attr", "--cached", "-z", "--stdin", FILTER, ENCODING, input=join(paths)))
        found: dict[str, dict[str, str]] = {}
        for path, name, value in zip(said[::3], said[1::3], said[2::3], strict=True):
            if value in self.rules.conversions.filters if name == FILTER else value not in _NO_VALUE:
                found.setdefault(path, {})[name] = value
        return found

    def changed(self, old: str, new: str) -> list[str]:
        return sorted({path for path, _ in self.files(old).items() ^ self.files(new).items()}) if old != new else []

    def diff(self, old: str, new: str) -> bytes:
        return self.git("diff-tree", "-p", "--binary", old, new)

    def edit(self, tree: str, changes: Mapping[str, Entry | bytes | None]) -> str:
        """The tree with some files replaced, written or deleted. Bytes are a work tree's, and go through `git add`."""
        if not changes:
            return tree
        written = {path: change for path, change in changes.items() if isinstance(change, bytes)}
        lines = [
            f"{' '.join(change or ('0', '0' * len(tree)))}\t{path}"
            for path, change in changes.items()
            if not isinstance(change, bytes)
        ]
        with self._work_tree(tree) as (git, root):
            if lines:
                git("update-index", "--replace", "-z", "--index-info", input=join(lines))
            for path, content in written.items():
                if {"", ".", ".."} & {*path.split("/")}:
                    raise ValueError(f"{path} is not a path in the repository.")
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).write_bytes(content)
                (root / path).chmod(0o755 if self.files(tree).get(path, ("",))[0] == "100755" else 0o644)
            if written:
                git("update-index", "--add", "--replace", "-z", "--stdin", input=join([*written]))
            return git.text("write-tree")

    def merge(self, base: str, ours: str, theirs: str) -> str | None:
        """The three-way merge of three trees, or None where they conflict."""
        tree, conflicts = self.merge_trees(base, ours, theirs)
        return None if conflicts else tree

    def merge_trees(self, base: str, ours: str, theirs: str) -> tuple[str, list[str]]:
        root = self.commit(f"{base}^{{tree}}", [], "base")
        return self.merge_commits(*(self.commit(f"{side}^{{tree}}", [root], "side") for side in (ours, theirs)))

    def merge_commits(self, ours: str, theirs: str) -> tuple[str, list[str]]:
        """The merged tree, with markers where the commits conflict, and the paths of those files."""
        options = ("--write-tree", "--name-only", "--no-messages", "-z")
        merged = self.git.attempt("-c", "merge.conflictStyle=diff3", "merge-tree", *options, ours, theirs)
        if merged.returncode > 1 or not merged.stdout:
            raise GitError(merged.stderr.decode(errors="replace"))
        tree, *conflicts = split(merged.stdout)
        # A conflict over a folder's name has no file.
        return tree, conflicts or ["."] * merged.returncode

    def receive(self, commit: str, pack: bytes) -> None:
        """Takes in a commit that another worker made, whose parents are here."""
        if not (self.git.directory / "refs/fetched" / commit).exists():
            self.git("unpack-objects", "-q", input=pack)
            self.keep(commit)

    def commit(self, tree: str, parents: Sequence[str], message: str, identity: tuple[str, str] | None = None) -> str:
        env = authorship(identity)
        return self.git.text(
            "commit-tree", tree, *(f"-p{parent}" for parent in parents), input=message.encode(), env=env
        )

    def is_ancestor(self, older: str, newer: str) -> bool:
        if older == newer:
            return True
        asked = self.git.attempt("merge-base", "--is-ancestor", older, newer)
        # It also answers "no" when it cannot read a commit, and then says why.
        if asked.returncode and asked.stderr:
            raise GitError(asked.stderr.decode(errors="replace"))
        return asked.returncode == 0

    def _tree(self, base: str, *patches: bytes) -> str:
        """`base` with the patches applied. Git takes a commit wherever it takes a tree, so with none it is `base`."""
        if not any(patches):
            return base
        with self._index(base) as git:
            apply(git, "--cached", b"".join(patches))
            return git.text("write-tree")

    def _files(self, tree: str) -> Files:
        listed = (line.split("\t", 1) for line in split(self.git("ls-tree", "-r", "-z", tree)))
        return {path: (details[:6], details.rpartition(" ")[2]) for details, path in listed}

    def _digest(self, tree: str, less: str | None) -> str:
        listing = "".join(f"{mode} {id} {path}\0" for path, (mode, id) in self.files(tree).items() if path != less)
        return hashlib.sha256(os.fsencode(listing)).hexdigest()

    def _attribute_texts(self, files: tuple[tuple[str, Entry], ...]) -> tuple[str, ...]:
        return tuple(self.git("cat-file", "blob", id).decode(errors="replace") for _, (_, id) in files)

    def _converted(self, tree: str) -> dict[str, dict[str, str]]:
        """The files whose content in a work tree is not git's, and their attributes that make it so."""
        if not (self.rules.conversions.filters or ENCODING in self.attribute_text(tree)):
            return {}
        return self.attributes(tree, [path for path, (mode, _) in self.files(tree).items() if mode in PLAIN])

    def _gitlinks(self, tree: str) -> tuple[str, ...]:
        """The paths of the tree's submodules."""
        return tuple(path for path, (mode, _) in self.files(tree).items() if mode == SUBMODULE)

    def _expanded(self, tree: str) -> str:
        """The tree with the files of its submodules in their place. It is for workspaces, and must never be landed."""
        if not self.gitlinks(tree):
            return tree
        return self.edit(tree, dict(self._submodules.files(tree, Superproject.at(self.url))))

    def _with_file(self, tree: str, path: str, content: bytes) -> str:
        return self.edit(tree, {path: content})

    def _without(self, tree: str, hidden: Callable[[str], bool]) -> str:
        return self.edit(tree, dict.fromkeys(filter(hidden, self.files(tree))))

    @contextmanager
    def _work_tree(self, tree: str) -> Iterator[tuple[Git, Path]]:
        """A temporary, empty work tree, in which git takes the attributes from the index."""
        with self._index(tree) as git, tempfile.TemporaryDirectory(prefix="work-", dir=self.folder) as folder:
            yield Git(git.directory, Path(folder), git.index), Path(folder)

    @contextmanager
    def _index(self, tree: str) -> Iterator[Git]:
        index = self.git.directory / f"index-{secrets.token_hex(8)}"
        try:
            git = Git(self.git.directory, index=index)
            git("read-tree", tree)
            yield git
        finally:
            index.unlink(missing_ok=True)


def authorship(identity: tuple[str, str] | None) -> dict[str, str]:
    parts = dict(zip(("NAME", "EMAIL"), identity or NOBODY, strict=True))
    return {f"GIT_{role}_{part}": value for role in ("AUTHOR", "COMMITTER") for part, value in parts.items()}


def apply(git: Git, where: str, patch: bytes) -> None:
    applied = git.attempt("apply", where, "--whitespace=nowarn", input=patch)
    if applied.returncode:
        reason = applied.stderr.decode(errors="replace").strip()
        # Only a patch that does not fit is a verdict. A full disk or a damaged clone is a fault.
        misfit = any(sign in reason for sign in ("does not apply", "already exists", "symbolic link", "as a directory"))
        raise (PatchError if misfit else GitError)(reason)
