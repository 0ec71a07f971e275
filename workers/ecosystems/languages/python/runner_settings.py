"""The settings of pytest and of checkers, in the files that hold a project's dependencies or fixtures too."""

import ast
import configparser
import re
import tomllib
from collections.abc import Callable, Mapping
from typing import Any

from workers.ecosystems.ecosystem import pick

_TOML_KEYS = (
    *("tool.pytest", "tool.tox", "tool.coverage", "tool.ruff", "tool.mypy", "tool.pyright", "tool.black"),
    *("project.entry-points.pytest11", "tool.poetry.plugins.pytest11"),
)
_CFG_SECTIONS = re.compile("pytest|flake8|mypy|coverage:")
_HOOK = re.compile(r"\b(?!pytest_(?:generate_tests|addoption|asyncio|mock)\b)(?:pytest_|_pytest|collect_ignore)\w*")


def _setup_cfg(text: str) -> dict[str, Any]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    sections: dict[str, Any] = {f"[{name}]": dict(parser[name]) for name in parser if _CFG_SECTIONS.search(name)}
    return sections | {"pytest11": parser.get("options.entry_points", "pytest11", fallback=None)}


def _conftest(text: str) -> dict[str, str]:
    """Fixtures belong to the tests. Hooks can rewrite any result."""
    try:
        statements = [ast.get_source_segment(text, each) or "" for each in ast.parse(text).body]
    except SyntaxError:
        # The project's Python may be newer than ours, and load what we cannot parse.
        statements = re.split(r"(?m)^(?=[^\s)\]])", text)
    found: dict[str, str] = {}
    for statement in statements:
        code = re.sub(r"(?m)^\s*#.*|^from _pytest\S* import", "", statement)
        for name in _HOOK.findall(code):
            found[name] = found.get(name, "") + code.strip()
    return found


READERS: dict[str, Callable[[str], Mapping[str, Any]]] = {
    "pyproject.toml": lambda text: pick(tomllib.loads(text), _TOML_KEYS),
    "setup.cfg": _setup_cfg,
    "setup.py": lambda text: {"pytest11": re.findall(r"pytest11[^\]]*", text) or None},
    "conftest.py": _conftest,
}
