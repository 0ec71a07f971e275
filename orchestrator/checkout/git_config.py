"""Reads the git configuration that a commit needs and a clone lacks: hooks, signing and content conversions."""

import os
import posixpath
import shlex
from contextlib import suppress
from pathlib import Path

from orchestrator.checkout.checkout import Checkout
from orchestrator.core.errors import InputError
from orchestrator.core.git_conversions import Conversions, from_root, read_conversions
from orchestrator.core.session import Signing
from orchestrator.core.settings import FILE

HOOKS = ("pre-commit", "commit-msg")
LARGEST_HOOK = 100_000


def hooks_of(checkout: Checkout) -> dict[str, str]:
    """The text of each hook. One that the repository holds is called there, beside the files that it may need."""
    folder = checkout.root / (checkout.git("rev-parse", "--git-path", "hooks") or ".git/hooks")
    found = {}
    for name in HOOKS:
        file = folder / name
        if not (file.is_file() and os.access(file, os.X_OK)):
            continue
        if folder.parts[-2:] == (".husky", "_"):
            # husky makes a wrapper for every hook, which calls the project's if there is one.
            if own := _tracked(checkout, folder.parent / name):
                found[name] = f'#!/bin/sh\nexec sh -e {own} "$@"\n'
        elif own := _tracked(checkout, file):
            found[name] = f'#!/bin/sh\nexec {own} "$@"\n'
        else:
            found[name] = _script(file)
    return found


def signing_of(checkout: Checkout) -> Signing | None:
    if checkout.git("config", "--type=bool", "commit.gpgsign") != "true":
        return None
    key = checkout.git("config", "--type=path", "user.signingkey") or ""
    if key and os.path.isfile(checkout.root / key):  # noqa: PTH113 (a literal key may be too long for a file's name)
        key = str(checkout.root / key)
    return Signing(format=checkout.git("config", "gpg.format") or "openpgp", key=key)


def conversions_of(checkout: Checkout) -> Conversions:
    def read(file: str) -> str:
        with suppress(OSError):
            return (checkout.root / Path(file).expanduser()).read_text("utf-8-sig", errors="replace")
        return ""

    found = read_conversions(checkout.git, read, os.environ)
    # `git add` also obeys lines that have yet to be committed.
    pending = [
        from_root(posixpath.dirname(path), line)
        for path in sorted(checkout.uncommitted(), key=len)
        if posixpath.basename(path) == ".gitattributes"
        for committed in [checkout.committed_text("HEAD", path).splitlines()]
        for line in read(path).splitlines()
        if line not in committed
    ]
    return found.but(attributes="".join(pending) + found.attributes)


def _tracked(checkout: Checkout, file: Path) -> str | None:
    if not (place := file.resolve()).is_relative_to(checkout.root):
        return None
    path = f"./{place.relative_to(checkout.root).as_posix()}"
    return None if checkout.git("cat-file", "-e", f"HEAD:{path}") is None else shlex.quote(path)


def _script(file: Path) -> str:
    with file.open("rb") as opened:
        content = opened.read(LARGEST_HOOK + 1)
    if len(content) > LARGEST_HOOK or b"\0" in content:
        raise InputError(
            f"The hook {file} is not a script of at most {LARGEST_HOOK:,} bytes, so it cannot be sent to the workers. "
            f"Call it from one, or set [git] hooks = false in {FILE}."
        )
    return content.decode(errors="replace")
