"""What a repository may hold that a workspace cannot."""

import posixpath
import re

from orchestrator.core.errors import InputError
from orchestrator.core.settings import FILE, Settings
from orchestrator.core.text import some
from workers.workspace.clone import SUBMODULE, Clone
from workers.workspace.slot import literally


def out_of_reach(clone: Clone, tree: str, settings: Settings) -> list[str]:
    """Patterns for the submodules and LFS files, which agents may not touch. Refuses unless the user does without."""
    files = clone.files(tree)
    submodules = [path for path, (mode, _) in files.items() if mode == SUBMODULE]
    if submodules and "submodules" not in settings.git.without:
        raise InputError(_refusal("submodules", some(submodules, 3), "empty folders", "submodules"))
    attributes = clone.read(tree, (path for path in files if posixpath.basename(path) == ".gitattributes"))
    stored = [
        posixpath.join("/", literally(posixpath.dirname(path)), "" if "/" in pattern else "**", pattern.lstrip("/"))
        for path, content in attributes.items()
        for pattern in re.findall(r"(?m)^\s*([^#\s]\S*)\s.*\bfilter=lfs\b", content.decode(errors="replace"))
    ]
    if stored and "lfs" not in settings.git.without:
        raise InputError(_refusal("Git LFS", some(stored, 3), "pointers, not their content", "lfs"))
    return [*(f"/{literally(path)}" for path in submodules), *stored]


def _refusal(what: str, which: str, held: str, word: str) -> str:
    return (
        f"This repository uses {what} ({which}), of which a workspace would hold {held}. "
        f'If the tests do not need them, set [git] without = ["{word}"] in {FILE}.'
    )
