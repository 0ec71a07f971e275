"""Keeps secrets out of what a step leaves behind: its files, its words and its commits."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

from orchestrator.core.endings import Ending, Verdict
from orchestrator.core.errors import InputError
from orchestrator.core.run_data import RunData
from orchestrator.core.secrets import Secret, without
from orchestrator.core.text import some
from orchestrator.store.secret_formats import keys_in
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
    | {"flaky", "unnoticed", "path"}
)
_PROSE_BY_NAME = frozenset({"cases", "findings"})
_CURE = "Read it from the environment, or use a value that is plainly fake, such as one with EXAMPLE in it"

E = TypeVar("E", bound=Ending)


class Secrets:
    """The secrets that one step must not pass on: values from the sandbox's credentials and files, and keys of known
    formats.

    A secret that the repository holds already is exempt. That is judged at the commits `known`, by default the step's
    base.
    """

    def __init__(self, step: "StepContext") -> None:
        self._step = step

    def in_file(self, path: str, old: bytes | None, new: bytes, known: Sequence[str]) -> list[Secret]:
        # Without its NULs, UTF-16 reads as ASCII.
        before, after = (each.replace(b"\0", b"").decode(errors="replace") for each in (old or b"", new))
        return [each for each in self.in_text(f"{path}\n{after}", known) if not each.is_in(before)]

    def in_text(self, text: str, known: Sequence[str] = ()) -> list[Secret]:
        return self._new([*(each for each in self._credentials if each.is_in(text)), *keys_in(text)], known)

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
        if found := self.in_text(text, [tip]):
            lines = [str(at) for at, line in enumerate(text.split("\n"), 1) if any(each.is_in(line) for each in found)]
            path = self._step.spec.list_path
            where = "The task's first line" if not path else f"{path}, at line {some(lines)}," if lines else path
            cure = "Take it out, or commit the list yourself" if path else "Take it out"
            raise InputError(f"{where} holds {_named(found)}, and would be committed. {cure}.")

    def redact(self, text: str) -> str:
        return without(text, self._to_redact(text))

    def mask(self, text: str) -> str:
        """Redacts the sandbox's credentials from a tool's output.

        Other keys stay, as the agent may have to edit them.
        """
        return without(text, self._new(self._credentials_in(text)))

    def redact_ending(self, ending: E) -> E:
        # What a function returns is its author's data.
        whole = ending.kind != "verdict" or not self._step.definition.does.user_code
        parts = ending.model_dump(exclude=None if whole else {"output"})
        # All at once, as a note holds only the start of a summary, and half a key has no format.
        if not (found := self._to_redact("\n".join(_prose(parts)))):
            return ending
        return cast(E, ending.model_validate(ending.model_dump() | _redacted(parts, found)))

    def _to_redact(self, text: str) -> list[Secret]:
        return self._new([*self._credentials_in(text), *keys_in(text)])

    def _credentials_in(self, text: str) -> list[Secret]:
        return [each for each in self._credentials if without(text, [each]) != text]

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
        step, context = self._step, self._step.session.context
        if not (known := known or ([step.session.work.base or context.tip] if context else [])):
            return False
        # git looks for single lines. Any line of a private key is unique to it, however the key is quoted.
        lines = (line.strip(" \t\"'+,") for line in secret.value.replace("\\n", "\n").splitlines())
        sought = "\n".join([max(lines, key=len), *(form for form in secret.forms if "\n" not in form)])
        try:
            grep = step.clone.git.attempt("grep", "-qF", "-f", "-", *known, input=sought.encode(errors="replace"))
        except (GitError, InputError, OSError):
            return False
        return grep.returncode == 0


@dataclass(frozen=True)
class ScreenedFactory(WorkspaceFactory):
    """A workspace factory that refuses a change that brings in a secret, as it refuses one to a protected file."""

    secrets: Secrets = field(kw_only=True, compare=False)

    def refusal(self, writes: Writes, path: str, old: bytes | None, new: bytes | None) -> str | None:
        if (reason := super().refusal(writes, path, old, new)) or new is None or new == old:
            return reason
        found = self.secrets.in_file(path, old, new, [self.base])
        return f"it holds {_named(found)}, which must not be committed. {_CURE}" if found else None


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
