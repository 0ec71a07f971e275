"""Keeps secrets out of what a step leaves behind: its files, its words and its commits."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, TypeVar, cast

from orchestrator.core.endings import Ending, Verdict
from orchestrator.core.errors import InputError
from orchestrator.core.git_conversions import LFS
from orchestrator.core.run_data import RunData
from orchestrator.core.secrets import LARGEST_KEY_FILE, Secret, secret_values, without
from orchestrator.core.text import some
from orchestrator.store.secret_formats import keys_in
from workers.git.clone import FILTER, Clone
from workers.git.git import GitError
from workers.workspace import credentials
from workers.workspace.guard import Writes
from workers.workspace.workspace import WorkspaceFactory

if TYPE_CHECKING:
    from workers.step.context import StepContext

# The fields of an ending that hold words. The others hold ids, settings and tasks, which must stay as they are.
_PROSE = frozenset(
    {"note", "notes", "reason", "summary", "subject", "message", "plan", "subtasks", "design", "fixtures", "interface"}
    | {"feedback", "rejection", "answer", "diagnosis", "reasoning", "context_summary", "fix", "proof", "excused"}
    | {"flaky", "unnoticed", "path", "remarks", "test_plan"}
)
_PROSE_BY_NAME = frozenset({"cases", "findings"})
_CURE = "Read it from the environment, or use a value that is plainly fake, such as one with EXAMPLE in it"
SHORTEST_COPY = 24
"""The fewest bytes at which a file's whole content counts as a secret. Less would be matched by chance."""

E = TypeVar("E", bound=Ending)


class Secrets:
    """The secrets that one step must not pass on: values from the sandbox's credentials and files, values from
    encrypted files, and keys of known formats.

    A secret that the repository holds in the clear is exempt. That is judged at the commits `known`, by default the
    step's base. One from an encrypted file may go into any file that has the same git filter.
    """

    def __init__(self, step: "StepContext") -> None:
        self._step = step

    def in_file(self, path: str, old: bytes | None, new: bytes, known: Sequence[str]) -> list[Secret]:
        before = _text(old or b"")
        found = [each for each in self.in_text(f"{path}\n{_text(new)}", known) if not each.is_in(before)]
        return [each for each in found if each.is_in(path) or not self._stays_encrypted(each, path, known)]

    def in_text(self, text: str, known: Sequence[str] = ()) -> list[Secret]:
        named = (each for each in (*self._credentials, *self._encrypted(known)) if each.is_in(text))
        return self._new([*named, *keys_in(text)], known)

    def _stays_encrypted(self, secret: Secret, path: str, known: Sequence[str]) -> bool:
        """True if the path has the filter of an encrypted file that holds the secret."""
        filters = {file.filter for file in self._encrypted_files(known) if secret.is_in(file.text)}
        return bool(filters) and self._step.clone.attributes(known[0], [path]).get(path, {}).get(FILTER) in filters

    def in_change(self, parents: Sequence[str], tree: str) -> list[str]:
        """A sentence for each file that brings in a secret."""
        clone = self._step.clone
        paths = sorted(set.intersection(*(set(clone.changed(parent, tree)) for parent in parents)))
        old, new = clone.read(parents[0], paths), clone.read(tree, paths)
        found = {path: self.in_file(path, old.get(path), content, parents) for path, content in new.items()}
        return [f"{without(path, each)} holds {_named(each)}." for path, each in found.items() if each]

    def check_commit(self, ending: Verdict) -> None:
        """The last check before landing. A commit reaches the user's repository only as `RunData.built`."""
        if self._step.definition.does.user_code or not (built := RunData.model_validate(ending.output).built):
            return
        parents, _, message = self._step.clone.git.text("log", "-1", "--format=%P%n%B", built.commit).partition("\n")
        found = self.in_change(parents.split(), built.commit)
        if said := self.in_text(message, parents.split()):
            found.append(f"The commit's message holds {_named(said)}.")
        if found:
            raise InputError(f"{' '.join(found)} greenloop commits no secret. Take it out, or commit it yourself.")

    def check_list(self, text: str, tip: str) -> None:
        """Refuses the user's own words that would be committed, before any work is paid for."""
        path, found = self._step.spec.list_path, self.in_text(text, [tip])
        if path:
            # An encrypted list may hold a secret, but not in a title, as titles go into commit messages.
            titles = "\n".join(re.findall(r"(?m)^\W*(?:\d+[.)]\s+)?\[ \].*", text))
            found = [each for each in found if each.is_in(titles) or not self._stays_encrypted(each, path, [tip])]
        if found:
            lines = [str(at) for at, line in enumerate(text.split("\n"), 1) if any(each.is_in(line) for each in found)]
            where = "The task's first line" if not path else f"{path}, at line {some(lines)}," if lines else path
            is_stored_as_is = path and FILTER not in self._step.clone.converted(tip).get(path, ())
            cure = "Take it out, or commit the list yourself" if is_stored_as_is else "Take it out"
            raise InputError(f"{where} holds {_named(found)}, and would be committed. {cure}.")

    def redact(self, text: str) -> str:
        return without(text, self._to_redact(text))

    def mask(self, text: str) -> str:
        """Redacts the sandbox's credentials from a tool's output.

        Other keys stay, as the agent may have to edit them.
        """
        return without(text, self._new(_shown_in(text, self._credentials)))

    def redact_ending(self, ending: E) -> E:
        # What a function returns is its author's data.
        whole = ending.kind != "verdict" or not self._step.definition.does.user_code
        parts = ending.model_dump(exclude=None if whole else {"output"})
        # All at once, as a note holds only the start of a summary, and half a key has no format.
        if not (found := self._to_redact("\n".join(_prose(parts)))):
            return ending
        return cast(E, ending.model_validate(ending.model_dump() | _redacted(parts, found)))

    def _to_redact(self, text: str) -> list[Secret]:
        named = self._credentials
        # This also redacts the error that says that the clone or a filter does not work.
        with suppress(GitError, InputError, OSError):
            named = [*named, *self._encrypted(())]
        return self._new([*_shown_in(text, named), *keys_in(text)])

    def _encrypted(self, known: Sequence[str]) -> list[Secret]:
        return [each for file in self._encrypted_files(known) for each in file.secrets]

    def _encrypted_files(self, known: Sequence[str]) -> list["_EncryptedFile"]:
        commits = self._commits(known)
        if not (commits and self._step.rules.programs):
            return []
        return [file for each in commits for file in _encrypted_at(self._step.clone, each, self._step.spec.list_path)]

    def _commits(self, known: Sequence[str]) -> Sequence[str]:
        session = self._step.session
        return known or ([session.work.base or session.context.tip] if session.context else [])

    @cached_property
    def _credentials(self) -> list[Secret]:
        step, session = self._step, self._step.session
        settings = session.context.settings if session.context else session.board and session.board.orders.settings
        with suppress(InputError):
            if settings and step.spec.repo:
                return credentials.secrets(step.machine.policy.constrain(step.spec, settings), step.spec.repo)
        return []

    def _new(self, secrets: Iterable[Secret], known: Sequence[str] = ()) -> list[Secret]:
        found = {each.value: each for each in reversed(list(secrets))}
        return [each for each in reversed(found.values()) if not self._is_committed(each, known)]

    def _is_committed(self, secret: Secret, known: Sequence[str]) -> bool:
        if not (known := self._commits(known)):
            return False
        # git looks for single lines. Any line of a private key is unique to it, however the key is quoted.
        lines = (line.strip(" \t\"'+,") for line in secret.value.replace("\\n", "\n").splitlines())
        sought = "\n".join([max(lines, key=len), *(form for form in secret.forms if "\n" not in form)])
        # A PIN is likely to be part of some longer number or hash.
        options = "-qFw" if secret.value.isdigit() else "-qF"
        try:
            grep = self._step.clone.git.attempt(
                "grep", options, "-f", "-", *known, input=sought.encode(errors="replace")
            )
        except (GitError, InputError, OSError):
            return False
        return grep.returncode == 0


@dataclass(frozen=True)
class _EncryptedFile:
    """A file that a git filter stores as something other than its text."""

    filter: str
    text: str = field(repr=False)
    secrets: list[Secret]


@lru_cache(8)
def _encrypted_at(clone: Clone, commit: str, list_path: str | None) -> list[_EncryptedFile]:
    clone.fetch(commit)
    filters = {path: each[FILTER] for path, each in clone.converted(commit).items() if each.get(FILTER, LFS) != LFS}
    stored, files = clone.stored(commit, filters), []
    for path, content in clone.readable(commit, filters).items():
        if content != stored[path]:
            secrets = secret_values(path, text := _text(content))
            # A copy of the whole file gives it away, whatever its values are called.
            if path != list_path and SHORTEST_COPY <= len(text.strip()) <= LARGEST_KEY_FILE:
                secrets.append(Secret(text.strip(), f"the content of {path}"))
            named = [Secret(each.value, f"{each.what} (an encrypted file)") for each in secrets]
            files.append(_EncryptedFile(filters[path], text, named))
    return files


@dataclass(frozen=True)
class ScreenedFactory(WorkspaceFactory):
    """A workspace factory that refuses a change that brings in a secret, as it refuses one to a protected file."""

    secrets: Secrets = field(kw_only=True, compare=False)

    def refusal(self, writes: Writes, path: str, old: bytes | None, new: bytes | None) -> str | None:
        if (reason := super().refusal(writes, path, old, new)) or new is None or new == old:
            return reason
        found = self.secrets.in_file(path, old, new, [self.base])
        return f"it holds {_named(found)}, which must not be committed. {_CURE}" if found else None


def _text(content: bytes) -> str:
    # Without its NULs, UTF-16 reads as ASCII.
    return content.replace(b"\0", b"").decode(errors="replace")


def _shown_in(text: str, secrets: Iterable[Secret]) -> list[Secret]:
    """The secrets that the text shows, whole or, where it has been shortened, in part."""
    return [each for each in secrets if without(text, [each]) != text]


def _named(secrets: Iterable[Secret]) -> str:
    return some(dict.fromkeys(each.what for each in secrets), 4)


def _prose(value: Any, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _prose(each, "note" if name in _PROSE_BY_NAME else key)
    elif isinstance(value, list | tuple):
        for each in value:
            yield from _prose(each, name)
    elif isinstance(value, str) and name in _PROSE:
        yield value


def _redacted(value: Any, secrets: Sequence[Secret], name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _redacted(each, secrets, "note" if name in _PROSE_BY_NAME else key) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_redacted(each, secrets, name) for each in value]
    return without(value, secrets) if isinstance(value, str) and name in _PROSE else value
