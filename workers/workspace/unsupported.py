"""Submodules, Git LFS and filters: whether workspaces can hold them, and what is closed to agents where they cannot."""

import posixpath
import re
from collections.abc import Callable
from pathlib import Path

from orchestrator.core.errors import InputError
from orchestrator.core.git_conversions import LFS, Conversions
from orchestrator.core.settings import FILE, Settings
from orchestrator.core.text import one_line, some, without_passwords
from workers.git.clone import FILTER, Clone
from workers.git.filters import FilterRules
from workers.git.git import Git, GitError, git_directory
from workers.git.lfs import is_stored
from workers.git.repository import rules_of
from workers.workspace.slot import literally


def out_of_reach(clone: Clone, tree: str, settings: Settings) -> list[str]:
    """Patterns for what agents may not touch, as a workspace lacks it or it could not land."""
    empty = clone.gitlinks(tree) if "submodules" in settings.git.without else ()
    stored = _lfs_patterns(clone, _checked_out(clone, tree, settings))
    # New content could reach the other workers only by being uploaded before its review.
    is_closed = "lfs" in settings.git.without or not clone.url.startswith("/")
    return [
        *(f"/{literally(path)}" for path in empty),
        *(stored if is_closed else ()),
        *(["/.lfsconfig"] * bool(stored)),
    ]


def with_lfs(clone: Clone, tree: str, settings: Settings, clone_for: Callable[[FilterRules], Clone]) -> Conversions:
    """The run's conversions, with Git LFS if the tree uses it. Refuses if a submodule or content cannot be had."""
    conversions = clone.rules.conversions
    patterns = _lfs_patterns(clone, _checked_out(clone, tree, settings))
    if not patterns or "lfs" in settings.git.without:
        return conversions
    otherwise = f'If the tests do not need those files, set [git] without = ["lfs"] in {FILE}.'
    if Git(clone.git.directory, as_user=True).attempt("lfs", "version").returncode:
        raise InputError(
            f"This repository uses Git LFS ({some(patterns, 3)}), and the worker has no git-lfs. "
            f"Install it (as in: apt install git-lfs). {otherwise}"
        )
    conversions = conversions.but(filters=(*conversions.filters, LFS))
    clone = clone_for(rules_of(clone.url, conversions))
    clone.fetch(tree)
    tree = _checked_out(clone, tree, settings)
    paths = [path for path, attributes in clone.converted(tree).items() if attributes.get(FILTER) == LFS]
    store = git_directory(Path(clone.url)) if clone.url.startswith("/") else clone.git.directory
    try:
        clone.try_checkout(
            tree, [path for path, each in clone.stored(tree, paths).items() if not is_stored(each, store)]
        )
    except GitError as error:
        said = next(iter(re.findall(r"Error downloading object: (.*)", str(error))), str(error))
        raise InputError(
            f"Git LFS cannot get the content of a file: {one_line(without_passwords(said), 500).rstrip('.')}. "
            f"Run `git lfs pull`, in submodules too. {otherwise}"
        ) from None
    return conversions


def _checked_out(clone: Clone, tree: str, settings: Settings) -> str:
    return tree if "submodules" in settings.git.without else clone.expanded(tree)


def _lfs_patterns(clone: Clone, tree: str) -> list[str]:
    files = (path for path in clone.files(tree) if posixpath.basename(path) == ".gitattributes")
    attributes, own = clone.stored(tree, files), clone.rules.conversions
    attributes["the user's own"] = (own.default_attributes + own.attributes).encode()
    return [
        posixpath.join("/", literally(posixpath.dirname(path)), "" if "/" in pattern else "**", pattern.lstrip("/"))
        for path, content in attributes.items()
        for pattern in re.findall(r"(?m)^\s*([^#\s]\S*)\s.*\bfilter=lfs\b", content.decode(errors="replace"))
    ]


def try_filters(clone: Clone, tree: str, conversions: Conversions) -> None:
    """Refuses a repository that needs a filter program which cannot be run here."""
    text = re.sub(r"(?m)^\s*#.*", "", clone.attribute_text(tree))
    for name in sorted({*re.findall(r"\sfilter=(\S+)", text)} - {LFS}):
        if name in clone.rules.programs:
            why = _failure(clone, tree, name)
        elif name in conversions.filters or not conversions.from_checkout:
            why = f"the worker's git has no filter.{name}.clean"
        else:
            # The user's git has none either, and stores such files as they are.
            continue
        if why:
            raise InputError(
                f'This repository stores files through the git filter "{name}", which cannot be run: {why}. '
                "Make it work for git on each worker's machine, as it does for your own `git add`."
            )


def _failure(clone: Clone, tree: str, name: str) -> str | None:
    """Tries a filter both ways on the files that have it, or else on an empty one."""
    paths = [path for path, attributes in clone.converted(tree).items() if attributes.get(FILTER) == name]
    try:
        if paths:
            clone.edit(tree, clone.read(tree, paths))
        else:
            clone.edit(tree, {"trial/.gitattributes": f"file filter={name}\n".encode(), "trial/file": b""})
    except GitError as error:
        # One that starts, and that the user does not require, may just have no use for an empty file.
        if paths or clone.rules.programs[name].required or re.search("failed 12[67]|subprocess", str(error)):
            said = re.sub(r"(?s)error: (external filter|initialization for subprocess) '.*", "", str(error))
            # The shell begins its complaints with the command, whose first line is ours.
            said = re.sub(r"cd .* \|\| exit 126\n", "", said.partition(": ")[2])
            return one_line(said, 400).rstrip(".?") or "it failed"
    return None
