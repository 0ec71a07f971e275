"""A task's change, file by file, in the form in which a person reads it."""

import codecs
import re
from dataclasses import dataclass

from orchestrator.core.session import Session
from orchestrator.store import sessions
from orchestrator.store.connection import Store

LONG_LINES, LONG_CHARACTERS = 300, 30_000
_HEADER = re.compile(r"(?m)^diff --git ")
_BODY = re.compile(r"(?m)^(?=@@ |GIT binary patch$|Binary files )")


@dataclass(frozen=True)
class FileDiff:
    """What a patch does to one file."""

    path: str
    is_test: bool
    notes: tuple[str, ...]
    """What its lines do not show, such as that it is new, binary or made executable."""
    hunks: str
    """Empty for a binary file."""

    @property
    def lines(self) -> list[str]:
        return self.hunks.split("\n")[:-1]

    @property
    def added(self) -> int:
        return self.hunks.count("\n+")

    @property
    def removed(self) -> int:
        return self.hunks.count("\n-")

    @property
    def is_long(self) -> bool:
        return self.hunks.count("\n") > LONG_LINES or len(self.hunks) > LONG_CHARACTERS


def changed_files(store: Store, session: Session) -> list[FileDiff]:
    """The files that a task changes: its code, then its tests, then what those recorded."""
    tests, recorded, code = (sessions.blob(store, patch) for patch in session.work.patches)
    return [*read_patch(code, False), *read_patch(tests, True), *read_patch(recorded, True)]


def read_patch(patch: bytes, is_test: bool) -> list[FileDiff]:
    """The files in a patch that git made with `--binary`, and without looking for renames."""
    return [_file(part, is_test) for part in _HEADER.split(patch.decode(errors="backslashreplace"))[1:]]


def _file(part: str, is_test: bool) -> FileDiff:
    header, body = (*_BODY.split(part, maxsplit=1), "")[:2]
    names, *facts = header.split("\n")
    is_text = body.startswith("@@ ")
    notes = [*filter(None, map(_note, facts)), *(["binary"] if body and not is_text else [])]
    # The line names the file twice, and a name may itself hold " b/".
    return FileDiff(_unquoted(names[: len(names) // 2]).removeprefix("a/"), is_test, tuple(notes), body * is_text)


def _note(fact: str) -> str | None:
    match fact.split():
        case ["new", "file", "mode", mode]:
            return {"100755": "new, executable", "120000": "new link", "160000": "new submodule"}.get(mode, "new")
        case ["deleted", "file", "mode", _]:
            return "deleted"
        case ["new", "mode", mode]:
            return "made executable" if mode == "100755" else "no longer executable"
    return None


def _unquoted(name: str) -> str:
    """A name without the C-style quoting that git gives to all but plain ASCII."""
    if not name.startswith('"'):
        return name
    return codecs.decode(name[1:-1].encode(), "unicode_escape").encode("latin-1").decode(errors="backslashreplace")
