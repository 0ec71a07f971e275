"""Runs a command on a slot's work tree, in the sandbox, with the variables and folders that every command gets."""

import shlex
import tempfile
import threading
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from uv import find_uv_bin

from orchestrator.core.settings import Settings
from orchestrator.store.attempt import Superseded
from workers.ecosystems import toolchains
from workers.files import check_room, remove
from workers.git.clone import Clone
from workers.sandbox import Finished, Policy, choose
from workers.workspace.credentials import masked
from workers.workspace.slot import Slot

# Tests that look at these must find what they would in the user's own shell.
_AS_IN_A_SHELL = {"CI": "true", "TERM": "xterm", "SHELL": "/bin/sh", "USER": "greenloop", "LOGNAME": "greenloop"}
_IDENTITY = "[user]\nname = greenloop\nemail = greenloop@example.invalid\n"
_UNSET_IF_EMPTY = ("CI", "PYTHONPATH", "PYTHONDONTWRITEBYTECODE")


@dataclass(frozen=True)
class Shell:
    slot: Slot
    clone: Clone
    base: str
    visible_base: str
    """The base less the files that are hidden here."""
    settings: Settings
    hide: Sequence[Path]
    stop: threading.Event
    transcript: deque[tuple[str, str]] = field(default_factory=lambda: deque(maxlen=12))
    """The last commands, each with its output."""

    @property
    def seals(self) -> bool:
        """Whether the sandbox can make a folder of the work tree read-only."""
        return choose(self.settings.sandbox.backend).seals

    def with_variables(self, command: str, env: Mapping[str, str]) -> tuple[str, Mapping[str, str]]:
        """A command that has a network, and those of the settings' variables that go into its policy.

        There they can name a package index, so any that an agent has proposed are set by the command instead."""
        if not self.settings.proposed:
            return command, env
        return "".join(f"export {shlex.quote(f'{name}={value}')}\n" for name, value in env.items()) + command, {}

    def run(
        self, command: str, policy: Policy, head: str | None, secrets: Iterable[str] = (), beside: Sequence[Path] = ()
    ) -> Finished:
        """Runs the command. git sees `head` as a commit on the real history, or else one commit of the base.

        The programs on its PATH are those installed in its folder, in the folders above, and then in `beside`."""
        slot, uv = self.slot, Path(find_uv_bin())
        if head:
            slot.give_history(head, self.base)
        else:
            slot.give_repository(self.visible_base, self.base)
        if not (slot.tools / "bin/uv").exists():
            remove(slot.tools / "bin/uv")
            (slot.tools / "bin").mkdir(parents=True, exist_ok=True)
            (slot.tools / "bin/uv").symlink_to(uv)
        slot.out.mkdir(exist_ok=True)
        named = [Path(path).expanduser() for path in self.settings.sandbox.read]
        above = [folder for folder in (policy.cwd, *policy.cwd.parents) if folder.is_relative_to(slot.work)]
        env = {**_AS_IN_A_SHELL, **toolchains.variables(slot.work, slot.tools), **policy.env}
        policy = replace(
            policy,
            write=[slot.work, slot.out, *([slot.history] if head else []), *policy.write],
            read=[self.clone.git.directory / "objects" if head else slot.throwaway, uv, *named, *policy.read],
            hide=self.hide,
            home_files={".gitconfig": _IDENTITY, **policy.home_files},
            env={name: value for name, value in env.items() if value or name not in _UNSET_IF_EMPTY},
            path=toolchains.programs([*above, *beside], slot.tools),
        )
        finished = choose(self.settings.sandbox.backend).run(command, policy, self.stop)
        if finished.ended == "stopped":
            raise Superseded
        check_room(self.clone.folder.parent, Path(tempfile.gettempdir()))
        self.transcript.append((command, output := masked(finished.output, secrets)))
        return replace(finished, output=output)
