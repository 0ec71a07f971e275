"""Keeps a test command to some of its files, for the runners that can be told so."""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

PYTEST = re.compile(r"\bpytest\b[^;&|]*")
_JS_RUNNER = re.compile(r"(?:^|[;&|]\s*|\bnpx |\b\w+=\S* +)(?:vitest run|(jest))(?= )")
_JS_FILE = re.compile(r"\.[cm]?[jt]sx?$")
_KEYWORD = re.compile(r"[\w.+-]+", re.ASCII)
_CHOOSES_BY_KEYWORD = re.compile(r"""(?:^|[\s"'=])-[qvsxl]*k""")
_PYTEST_SETTINGS = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
)


def narrowed(command: str, only: Sequence[str], root: Path, own_options: str = "") -> tuple[str, list[str]]:
    """The command, and options for pytest, which reads them from its environment wherever it is called."""
    # The paths are absolute, as the command may change folder first.
    modules = [root / path for path in only if path.endswith(".py")]
    options = list(map(str, modules))
    # pytest adds our files to those that the command names, so the tests of the others have to be deselected.
    spellable = modules and all(_KEYWORD.fullmatch(each.name) for each in modules)
    if spellable and _names_a_path(command, root) and not _has_a_keyword(own_options, modules, root):
        options += ["-k", " or ".join(dict.fromkeys(each.name for each in modules))]
    scripts = [str(root / path) for path in only if _JS_FILE.search(path)]
    if scripts and (runner := _JS_RUNNER.search(command)):
        filters = shlex.join(map(re.escape, scripts) if runner[1] else scripts)
        command = f"{command[: runner.end()]} {filters}{command[runner.end() :]}"
    return command, options


def _names_a_path(command: str, root: Path) -> bool:
    for call in PYTEST.findall(command):
        for word in call.split()[1:]:
            with suppress(OSError):
                if not word.startswith("-") and (root / word.strip("'\"")).exists():
                    return True
    return False


def _has_a_keyword(options: str, modules: Sequence[Path], root: Path) -> bool:
    """pytest heeds only the last -k, so ours would bring back the tests that the project leaves out."""
    folders = {folder for module in modules for folder in module.parents if folder.is_relative_to(root)}
    files = (folder / name for folder in folders for name in _PYTEST_SETTINGS)
    texts = (file.read_text(errors="replace") for file in files if file.is_file())
    return any(map(_CHOOSES_BY_KEYWORD.search, (options, *texts)))
