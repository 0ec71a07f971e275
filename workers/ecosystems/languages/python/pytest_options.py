"""The options that greenloop gives pytest, which reads them from its environment wherever it is called."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from orchestrator.core.evidence import stem
from workers.ecosystems.runners import Choice

PYTEST = re.compile(r"\bpytest\b[^;&|]*")
CALL = re.compile(r"[\s{(]*(\w+=\S* +)*((uv|poetry) run +)?(\S*(python[\d.]*|coverage run) .*-m +|\S*/)?pytest(\s|$)")
ALWAYS = ("--continue-on-collection-errors", "--maxfail=0", "--tb=short")
UNEXPLAINED = ("--assert=plain",)
"""Rewriting the assertions takes much of the time in which a suite is loaded."""
_STOPS_EARLY = re.compile(r" (?:-x|--exitfirst|--maxfail[= ]\d+|(-[qvsl]*)x([qvsl]*))(?= |$)")
_KEYWORD = re.compile(r"[\w.+-]+", re.ASCII)
_CHOOSES_BY_KEYWORD = re.compile(r"""(?:^|[\s"'=])-[qvsxl]*k""")
_PYTEST_SETTINGS = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
)


def to_the_end(command: str) -> str:
    """The command less pytest's options for stopping at a failure, behind which all other tests would be missing."""

    def rest(flag: re.Match[str]) -> str:
        return f" {flag[1]}{flag[2]}" if flag[1] else ""

    return PYTEST.sub(lambda pytest: _STOPS_EARLY.sub(rest, pytest[0]), command)


def chosen(command: str, choice: Choice, root: Path, own_options: str = "") -> list[str]:
    # The paths are absolute, as the command may change folder first.
    modules = [root / path for path in choice.files if path.endswith(".py")]
    spellable = modules and all(_KEYWORD.fullmatch(each.name) for each in modules)
    if not spellable or _has_a_keyword(own_options, modules, root):
        return list(map(str, modules))
    by_name = ["-k", " or ".join(dict.fromkeys(each.name for each in modules))]
    if choice.tests:
        return ["-k", " or ".join(choice.tests)] if all(map(str.isidentifier, choice.tests)) else by_name
    # pytest adds our files to those that the command names, so the tests of the others have to be deselected.
    return [*map(str, modules), *(by_name if _names_a_path(command, root) else ())]


def deselected(choice: Choice) -> list[str]:
    """The options that leave the spared tests out. Each is the start of a node id, and so covers a table's rows."""
    modules = {Path(path).stem for path in choice.files if path.endswith(".py")}
    options = []
    for id in dict.fromkeys(map(stem, choice.spared)):
        place, _, name = id.partition("::")
        parts = place.split(".")
        if ends := [at + 1 for at, part in enumerate(parts) if part in modules]:
            options.append("::".join([f"--deselect={'/'.join(parts[: ends[-1]])}.py", *parts[ends[-1] :], name]))
    return options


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
