"""What a repository may hold that a workspace cannot."""

import posixpath
import re

from orchestrator.core.errors import InputError
from orchestrator.core.git_conversions import LFS, Conversions
from orchestrator.core.settings import FILE, Settings
from orchestrator.core.text import one_line, some
from workers.git.clone import FILTER, SUBMODULE, Clone
from workers.git.git import GitError
from workers.workspace.slot import literally


def out_of_reach(clone: Clone, tree: str, settings: Settings) -> list[str]:
    """Patterns for the submodules and LFS files, which agents may not touch. Refuses unless the user does without."""
    files = clone.files(tree)
    submodules = [path for path, (mode, _) in files.items() if mode == SUBMODULE]
    if submodules and "submodules" not in settings.git.without:
        raise InputError(_refusal("submodules", some(submodules, 3), "empty folders", "submodules"))
    attributes = clone.stored(tree, (path for path in files if posixpath.basename(path) == ".gitattributes"))
    own = clone.rules.conversions
    attributes["the user's own"] = (own.default_attributes + own.attributes).encode()
    stored = [
        posixpath.join("/", literally(posixpath.dirname(path)), "" if "/" in pattern else "**", pattern.lstrip("/"))
        for path, content in attributes.items()
        for pattern in re.findall(r"(?m)^\s*([^#\s]\S*)\s.*\bfilter=lfs\b", content.decode(errors="replace"))
    ]
    if stored and "lfs" not in settings.git.without:
        raise InputError(_refusal("Git LFS", some(stored, 3), "pointers, not their content", "lfs"))
    return [*(f"/{literally(path)}" for path in submodules), *stored]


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


def _refusal(what: str, which: str, held: str, word: str) -> str:
    return (
        f"This repository uses {what} ({which}), of which a workspace would hold {held}. "
        f'If the tests do not need them, set [git] without = ["{word}"] in {FILE}.'
    )
