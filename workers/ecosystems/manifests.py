"""Manifests: the files that say what a project depends on. Those that configure its runner too are protected by key."""

import configparser
import posixpath
import re
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from typing import Any

from workers.ecosystems.languages import ECOSYSTEMS

_ANY_LOCK = r"[^/]+\.lock"
_LOCK = re.compile(rf"(^|/)({'|'.join([_ANY_LOCK, *(each.lock_files for each in ECOSYSTEMS)])})$")
_OF_ALL = (_ANY_LOCK, r"\.pre-commit-config\.yaml")
_MANIFEST = re.compile(rf"(^|/)({'|'.join([*_OF_ALL, *(each.manifests for each in ECOSYSTEMS)])})$")
_NEEDED_LOCKS = {name: lock for each in ECOSYSTEMS for name, lock in each.needed_locks.items()}
_READERS = {name: reader for each in ECOSYSTEMS for name, reader in each.protected_keys.items()}


@lru_cache(200_000)
def is_manifest(path: str) -> bool:
    """Whether a change to it calls for a new environment."""
    return _MANIFEST.search(path) is not None


def is_lock_file(path: str) -> bool:
    return _LOCK.search(path) is not None


def lock_files(manifests: Collection[str]) -> list[str]:
    """The lock files that the project keeps, and those that it cannot be built without."""
    named = (posixpath.split(path) for path in manifests)
    needed = (posixpath.join(folder, _NEEDED_LOCKS[name]) for folder, name in named if name in _NEEDED_LOCKS)
    return [*filter(is_lock_file, manifests), *needed]


def has_settings(path: str) -> bool:
    """Whether a file of this name may configure a runner or a checker, beside what else it holds."""
    return posixpath.basename(path) in _READERS


def protected_settings(path: str, content: bytes) -> Mapping[str, Any] | None:
    """The value of each protected key, or None for a file that is not protected by key."""
    reader = _READERS.get(posixpath.basename(path))
    return None if reader is None else _read(reader, content) or {}


def protected_change(path: str, old: bytes | None, new: bytes | None) -> str | None:
    """The first protected key that differs."""
    reader = _READERS.get(path.rpartition("/")[2])
    if reader is None:
        return None
    before, after = _read(reader, old), _read(reader, new)
    if before is None or after is None:
        # No runner can read it either, so it fails by itself. What mends it is compared with the base again.
        return None
    return next((key for key in {**before, **after} if before.get(key) != after.get(key)), None)


def _read(reader: Callable[[str], Mapping[str, Any]], content: bytes | None) -> Mapping[str, Any] | None:
    try:
        return reader(content.decode("utf-8-sig", errors="replace")) if content else {}
    except (ValueError, SyntaxError, RecursionError, configparser.Error):
        return None
