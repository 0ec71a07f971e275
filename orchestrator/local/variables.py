"""The environment variables and modules that a local command gives its engine."""

import json
import os
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil

from orchestrator.core.accounts import account_of
from orchestrator.store.environment import Environment

_INCIDENTAL = re.compile(
    r"""_ | (OLD)?PWD | SHLVL | COLUMNS | LINES | (COLOR)?TERM(_\w+)? | WINDOWID | TMUX(_PANE)? | STY | WINDOW
    | SSH_(TTY|CLIENT|CONNECTION) | XDG_SESSION_ID | (ITERM|GNOME_TERMINAL|KONSOLE|KITTY|WEZTERM|WT)_\w+
    | GREENLOOP_(ENGINE|REDIS_URL) | FLOWER_UNAUTHENTICATED_API""",
    re.VERBOSE,
)
"""Variables that say only which terminal a command was typed in, and those that local mode sets itself."""


@dataclass(frozen=True)
class Variables:
    """An engine's environment variables, and the modules that its worker imports."""

    values: Mapping[str, str]
    modules: tuple[str, ...]

    @classmethod
    def of_this_command(cls, environment: Environment, modules: Sequence[str]) -> Self:
        """The running command's variables. Paths are made absolute, as the engine starts in another folder."""
        path = [str(Path(each).resolve()) for each in os.environ.get("PYTHONPATH", "").split(os.pathsep) if each]
        home = {"GREENLOOP_HOME": str(environment.data.parent)} if environment.home else {}
        return cls(os.environ | home | {"PYTHONPATH": os.pathsep.join(path if modules else ())}, tuple(modules))

    @property
    def imports(self) -> list[str]:
        return [part for module in self.modules for part in ("--import", module)]

    @property
    def has_account(self) -> bool:
        return bool(account_of(self.values))

    def fingerprint(self, environment: Environment) -> str:
        """A hash by which commands can share an engine. Every variable counts, as a function step may read any."""
        values = {name: value for name, value in self.values.items() if not _INCIDENTAL.fullmatch(name)}
        # No variable's name has an equals sign.
        return environment.fingerprint(values | {"=program": json.dumps([sys.executable, *self.modules])})

    def over(self, defaults: "Variables") -> "Variables":
        given = {name: value for name, value in self.values.items() if value or name not in defaults.values}
        path = os.pathsep.join(each.values["PYTHONPATH"] for each in (self, defaults)).split(os.pathsep)
        values = {**defaults.values, **given, "PYTHONPATH": os.pathsep.join(dict.fromkeys(filter(None, path)))}
        return Variables(values, tuple(dict.fromkeys([*defaults.modules, *self.modules])))


@dataclass(frozen=True)
class EngineRecord:
    """What `greenloop up` writes down about itself for other commands. It holds no variable's value."""

    pid: int
    """The id of a process that has the engine's variables."""
    modules: Sequence[str]
    fingerprint: str

    def variables(self) -> Variables | None:
        """Reads the variables from that process, which only its owner can do, so that no key is stored on disk."""
        try:
            values = psutil.Process(self.pid).environ()
        except psutil.Error:
            return None
        values.pop("GREENLOOP_REDIS_URL", None)
        return Variables(values, tuple(self.modules))
