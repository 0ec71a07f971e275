"""Files that hold both dependencies and the test runner's configuration. They are protected by key."""

import ast
import configparser
import json
import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from typing import Any

from workers.ecosystems.javascript import CHECK_SCRIPTS
from workers.ecosystems.package_scripts import Scripts

_MANIFEST = re.compile(
    r"(^|/)(pyproject\.toml|setup\.(py|cfg)|[^/]*(requirements|constraints)[^/]*\.(txt|in)|requirements/[^/]+"
    r"|Pipfile|\.python-version|[^/]+\.lock|package(-lock)?\.json|pnpm-lock\.yaml|go\.(mod|sum)|Cargo\.toml|pom\.xml"
    r"|\.pre-commit-config\.yaml)$"
)
_LOCK = re.compile(r"(^|/)([^/]+\.lock|package-lock\.json|pnpm-lock\.yaml|go\.sum)$")
_TOML_KEYS = (
    *("tool.pytest", "tool.tox", "tool.coverage", "tool.ruff", "tool.mypy", "tool.pyright", "tool.black"),
    *("project.entry-points.pytest11", "tool.poetry.plugins.pytest11"),
)
_JSON_KEYS = ("jest", "vitest", "mocha", "ava", "c8", "nyc", "scripts.test", "scripts.pretest", "scripts.posttest")
_CHECK_KEYS = ("eslintConfig", "prettier", "lint-staged", "commitlint", *(f"scripts.{name}" for name in CHECK_SCRIPTS))
_CARGO_KEYS = ("test", "lib.test", "lib.doctest", "lib.harness", "package.autotests", "lints", "workspace.lints")
_MAVEN_TESTING = re.compile(
    r"(?s)<plugin>(?:(?!</plugin>).)*(?:surefire|spotless|checkstyle).*?</plugin>"
    r"|<(?:skipTests|testSourceDirectory|maven\.test\.[\w.]+)>[^<]*"
)
_CFG_SECTIONS = re.compile("pytest|flake8|mypy|coverage:")
_HOOK = re.compile(r"\b(?!pytest_(?:generate_tests|addoption|asyncio|mock)\b)(?:pytest_|_pytest|collect_ignore)\w*")


@lru_cache(200_000)
def is_manifest(path: str) -> bool:
    """Whether a change to it calls for a new environment."""
    return _MANIFEST.search(path) is not None


def is_lock_file(path: str) -> bool:
    return _LOCK.search(path) is not None


def lock_files(manifests: Collection[str]) -> list[str]:
    """Those that the project keeps. Go cannot build without its own, so that one may be new."""
    sums = (path.removesuffix("mod") + "sum" for path in manifests if path.rpartition("/")[2] == "go.mod")
    return [*filter(is_lock_file, manifests), *sums]


def protected_change(path: str, old: bytes | None, new: bytes | None) -> str | None:
    """The first protected key that differs."""
    reader = _READERS.get(path.rpartition("/")[2])
    if reader is None:
        return None
    before, after = _read(reader, old), _read(reader, new)
    if before is None or after is None:
        # No runner can read it either, so it fails by itself. What mends it is compared with the base again.
        return None
    return next((key for key in {**before, **after} if before.get(key) != after.get(key)), None)


def _read(reader: Callable[[str], Mapping[str, Any]], content: bytes | None) -> Mapping[str, Any] | None:
    try:
        return reader(content.decode("utf-8-sig", errors="replace")) if content else {}
    except (ValueError, SyntaxError, RecursionError, configparser.Error):
        return None


def _pick(document: Any, keys: tuple[str, ...]) -> dict[str, Any]:
    picked = {}
    for key in keys:
        value = document
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        picked[key] = value
    return picked


def _package_json(text: str) -> dict[str, Any]:
    """Also the scripts on the way from a test script to its runner, which hold the runner's options."""
    scripts = Scripts(text)
    reached = scripts.reached("npm test; npm run test:unit; npm run unit")
    own = [name for name in reached if any(scripts.runner_calls(f"npm run {name}"))]
    return _pick(json.loads(text), (*_JSON_KEYS, *_CHECK_KEYS)) | {f"scripts.{name}": reached[name] for name in own}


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


_READERS: dict[str, Callable[[str], Mapping[str, Any]]] = {
    "pyproject.toml": lambda text: _pick(tomllib.loads(text), _TOML_KEYS),
    "package.json": _package_json,
    "Cargo.toml": lambda text: _pick(tomllib.loads(text), _CARGO_KEYS),
    "pom.xml": lambda text: {"test plug-in": _MAVEN_TESTING.findall("".join(text.split())) or None},
    "setup.cfg": _setup_cfg,
    "setup.py": lambda text: {"pytest11": re.findall(r"pytest11[^\]]*", text) or None},
    "conftest.py": _conftest,
}
