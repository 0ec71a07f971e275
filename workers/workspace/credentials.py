"""The credentials and ignored files that the user names in [sandbox]."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from orchestrator.core.errors import InputError
from orchestrator.core.secrets import Secret, secret_values, secret_variables, url_passwords
from orchestrator.core.settings import FILE, Settings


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


def secrets(settings: Settings, repo: str) -> list[Secret]:
    """All that a sandbox may be shown, as far as this worker has it."""
    addresses = {name: value for name, value in os.environ.items() if re.search("(?i)proxy|index|registry", name)}
    found = [each for name, value in addresses.items() for each in url_passwords(name, value)]
    found += [each for tests in (settings.tests, *settings.suites.values()) for each in secret_variables(tests.env)]
    for path in settings.sandbox.ignored:
        with suppress(InputError, OSError):
            found += _values(path, ignored_files([path], repo)[path])
    for name in settings.sandbox.credentials:
        with suppress(InputError):
            variables, files = credentials([name])
            found += [each for text in files.values() for each in _values(name, text.encode())]
            for value in variables.values():
                found += [Secret(each.value, f"the value of {name}") for each in secret_values(name, f"{name}={value}")]
    return found


@lru_cache(32)
def _values(source: str, content: bytes) -> list[Secret]:
    return secret_values(source, content.replace(b"\0", b"").decode(errors="replace"))


def masked(output: str, secrets: Iterable[str]) -> str:
    """The output less the secrets, as what a failing set-up says reaches the agents."""
    for secret in filter(None, secrets):
        output = output.replace(secret, "***")
    return output
