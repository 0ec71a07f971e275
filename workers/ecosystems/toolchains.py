"""The toolchains of all ecosystems together. A workspace gets them all, as a project may use several languages."""

import os
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path

from workers.ecosystems.languages import ECOSYSTEMS

_ALL = [each.toolchain for each in ECOSYSTEMS]
_PROVIDE = files(__package__).joinpath("provide.sh").read_text()
_BEFORE_SETUP = "".join(f"{each.before_setup}\n" for each in _ALL if each.before_setup)
OFFLINE = {name: value for each in _ALL for name, value in each.offline_variables.items()}
ENVIRONMENTS = tuple(name for each in _ALL for name in each.environments)
SCRATCH = tuple(path for each in _ALL for path in each.scratch)
BOOKKEEPING = tuple(path for each in _ALL for path in each.bookkeeping)
DOWNLOADS = ("fetched", *(name for each in _ALL for name in each.downloads))
SLOW_CACHES = tuple(name for each in _ALL for name in each.slow_caches)
COMPILER_CACHES = tuple(path for each in _ALL for path in each.compiler_caches)
BUILD_OUTPUT = tuple(pattern for each in _ALL for pattern in each.build_output)
OUTPUT_MARKS = tuple(name for each in _ALL for name in each.output_marks)


def as_setup(command: str) -> str:
    """A set-up command, after the shell lines that it relies on."""
    return _PROVIDE * bool(re.search(r"\b(provide|use_node|use_python) ", command)) + _BEFORE_SETUP + command


def variables(work: Path, tools: Path) -> dict[str, str]:
    own = {name: value.format(work=work, tools=tools) for each in _ALL for name, value in each.variables.items()}
    return own | {"GREENLOOP_TOOLS": str(tools)}


def setup_variables(cache: Path) -> dict[str, str]:
    own = {name: value.format(cache=cache) for each in _ALL for name, value in each.setup_variables.items()}
    indexes = {name: os.environ[name] for each in _ALL for name in each.index_variables if name in os.environ}
    return own | indexes | {"XDG_CACHE_HOME": str(cache)}


def programs(projects: Sequence[Path], tools: Path) -> list[Path]:
    """The folders for PATH. The projects' own programs come before those that were installed beside them."""
    folders = [folder for each in _ALL for folder in each.programs]
    own = [folder.format(work=work, tools=tools) for work in projects for folder in folders if "{work}" in folder]
    others = [folder.format(tools=tools) for folder in folders if "{work}" not in folder]
    return [*dict.fromkeys(map(Path, [*own, f"{tools}/bin", f"{tools}/provided", *others]))]


def own_builds(manifests: Mapping[str, bytes]) -> list[str]:
    return [pattern for each in _ALL for pattern in each.own_builds(manifests)]
