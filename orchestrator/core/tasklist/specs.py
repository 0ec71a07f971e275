"""Decides which files beside a list are its specifications."""

import posixpath
import re
from collections.abc import Mapping

from orchestrator.core.errors import InputError
from orchestrator.core.settings import INSTRUCTION_FILES

FOLDERS = ("contracts", "specs")
MOST_UNCOMMITTED = 1_000_000
_BY_NAME = re.compile(r"(?i)(spec|plan|design|requirements|proposal|research|data-model|quickstart|prd)\.md")
_IN_A_FOLDER = re.compile(r"(?i)specs/.+\.md|contracts/.+\.(md|ya?ml|json|graphql|proto)")
_BOX = re.compile(r"(?m)^\W*\[[ xX]\]")


def may_be_spec(list_path: str, path: str) -> bool:
    """Whether a path may be a specification, by its name alone. At the repository's root only the usual names count."""
    folder = posixpath.dirname(list_path)
    name = path.removeprefix(f"{folder}/")
    if path == list_path or (folder and name == path) or name in INSTRUCTION_FILES:
        return False
    if not folder:
        return bool(_BY_NAME.fullmatch(name) or re.fullmatch(r"specs/[^/]+\.md", name))
    return bool(_IN_A_FOLDER.fullmatch(name) or re.fullmatch(r"[^/]+\.md", name))


def specs_among(list_path: str, files: Mapping[str, str]) -> dict[str, str]:
    """The specifications among these files, the usual names first. Any other neighbour with boxes is another list."""
    folder = posixpath.dirname(list_path)
    usual = {path for path in files if _BY_NAME.fullmatch(posixpath.basename(path))}
    return {
        path: files[path]
        for path in sorted(files, key=lambda path: (path not in usual, path))
        if path in usual or posixpath.dirname(path) != folder or not _BOX.search(files[path])
    }


def within_limit(uncommitted: dict[str, str]) -> dict[str, str]:
    if sum(map(len, uncommitted.values())) > MOST_UNCOMMITTED:
        largest = max(uncommitted, key=lambda path: len(uncommitted[path]))
        raise InputError(
            f"The uncommitted files beside the list hold more than {MOST_UNCOMMITTED:,} characters. "
            f"Commit or move some, such as {largest}."
        )
    return uncommitted
