"""Gives a clone the user's filters and conversions, so that it stores what their own `git add` would."""

import os
import shlex
import sys
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.core.git_conversions import LFS, Conversions, Filter
from orchestrator.store.records import digest
from workers.git import filter_driver
from workers.git.git import FILTERS, USER_ENVIRONMENT


@dataclass(frozen=True)
class FilterRules:
    """The user's conversions, with the programs that this machine has for their filters."""

    conversions: Conversions = field(default_factory=Conversions)
    programs: dict[str, Filter] = field(default_factory=dict)
    place: str = "/"
    """The folder in which the programs run: the user's checkout, which has their keys and no agent's script."""

    @property
    def key(self) -> str:
        """The name of a clone that follows these rules. Empty where git's defaults would do the same."""
        text = self.conversions.model_dump_json(exclude_defaults=True, exclude={"from_checkout"})
        drivers = [command for program in self.programs.values() for command in self._commands(program).values()]
        return "" if text == "{}" else f"rules-{digest(os.fsencode(f'{text}{self.programs}{drivers}'))[:12]}"

    def write(self, directory: Path) -> None:
        """Writes the rules into a new git directory, before `git init` completes it."""
        conversions = self.conversions
        files = {
            "config": self._configuration(directory),
            "info/attributes": conversions.attributes,
            "info/default-attributes": conversions.default_attributes,
            "info/exclude": conversions.excludes,
        }
        (directory / "info").mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (directory / name).write_bytes(os.fsencode(text))
        if conversions.filters:
            (directory / FILTERS).touch()

    def _configuration(self, directory: Path) -> str:
        lines = [
            "[core]",
            f"autocrlf = {'input' if self.conversions.autocrlf else 'false'}",
            "safecrlf = false",
            f"attributesFile = {_quoted(str(directory / 'info/default-attributes'))}",
        ]
        for name in self.conversions.filters:
            # git would store a file in the clear if its filter failed, unless that is required.
            lines += [f"[filter {_quoted(name)}]", "required = true"]
            if program := self.programs.get(name):
                first = f"GREENLOOP_CLONE={shlex.quote(str(directory))}; " if name == LFS else ""
                lines += [f"{kind} = {_quoted(first + command)}" for kind, command in self._commands(program).items()]
        return "\n".join(lines) + "\n"

    def _commands(self, program: Filter) -> dict[str, str]:
        as_user = f'cd {shlex.quote(self.place)} && eval "${USER_ENVIRONMENT}" || exit 126\n'
        if program.process:
            return {"process": as_user + program.process}
        # In these two, git expands %f and %%.
        as_user = as_user.replace("%", "%%")
        return {"clean": as_user + _driven(program.clean), "smudge": as_user + _driven(program.smudge)}


def _driven(command: str) -> str:
    """A clean or smudge command, run through `filter_driver` if it is given the file's path."""
    if "%f" not in command.replace("%%", ""):
        return command or "cat"
    return shlex.join([sys.executable, "-I", "-S", filter_driver.__file__, command]).replace("%", "%%") + " %f"


def _quoted(value: str) -> str:
    """Quotes a value for git's configuration file."""
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
