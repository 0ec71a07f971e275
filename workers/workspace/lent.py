"""The credentials and ignored files that the user names in [sandbox]."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from orchestrator.core.errors import InputError
from orchestrator.core.settings import FILE


def credentials(names: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """The variables, and the files by their path in the home folder."""
    try:
        files = {name[2:]: (Path.home() / name[2:]).read_text(errors="replace") for name in names if name[0] == "~"}
        return {name: os.environ[name] for name in names if name[0] != "~"}, files
    except (KeyError, OSError) as error:
        raise InputError(f"{FILE}: the worker lacks one of [sandbox] credentials: {error}") from None


def ignored_files(paths: Sequence[str], repo: str) -> dict[str, bytes]:
    found = {}
    for path in paths:
        root = Path(repo).resolve()
        file = (root / path).resolve()
        inside = repo.startswith("/") and file.is_relative_to(root) and file == root / path and not path.startswith("/")
        if not inside or ".git" in file.relative_to(root).parts or not file.is_file():
            raise InputError(f"{FILE}: [sandbox] ignored names {path}, which is not a plain file in the checkout.")
        found[path] = file.read_bytes()
    return found


def masked(output: str, secrets: Iterable[str]) -> str:
    """What a failing set-up says reaches the agents."""
    for secret in filter(None, secrets):
        output = output.replace(secret, "***")
    return output
