"""The old tests in a task's test files that a run of its own tests can do without.

Runners are told which tests to leave out, and never which to run, so a new test runs however it got its name."""

import ast
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from orchestrator.core.evidence import Outcomes, stem
from workers.ecosystems.locating_tests import holds_tests, own_name

MOST_CHARACTERS = 30_000
"""The ids must fit in one argument of a command, escaped."""
_IMPORT = re.compile(r"""\s*((import|use)\b|.*\b(require\(|from )['"]|[\w$]+,?\s*$|$)""")
_APPLIES_TO_ALL = re.compile(r"autouse|pytestmark|pytest_generate_tests")
_Function = ast.FunctionDef | ast.AsyncFunctionDef


def spared_tests(
    old: Mapping[str, str],
    new: Mapping[str, str],
    unchanged: Mapping[str, Sequence[str]],
    edited: Sequence[str],
    baseline: Outcomes,
) -> tuple[str, ...]:
    """Those of each file's `unchanged` tests that the patch, from `old` to `new`, can neither alter nor add rows to."""
    added = "\n".join(line for path in new for line in {*new[path].splitlines()} - {*old.get(path, "").splitlines()})
    brings_data = not all(holds_tests(path, text) for path, text in new.items())
    candidates = [
        id
        for path, ids in unchanged.items()
        if ids and _keeps_what_tests_share(path, old[path], new[path])
        for id in ids
        if not (_is_a_row(id, baseline) and (brings_data or not path.endswith(".py")))
    ]
    # A runner may match a part of a name.
    wanted = "\n".join((added, *map(own_name, edited)))
    names = {name for name in map(own_name, candidates) if name not in wanted}
    spared = [id for id in candidates if own_name(id) in names]
    room, fitting = MOST_CHARACTERS, set[str]()
    for each in dict.fromkeys(map(stem, spared)):
        if (room := room - len(each)) >= 0:
            fitting.add(each)
    return tuple(id for id in spared if stem(id) in fitting)


def _is_a_row(id: str, baseline: Outcomes) -> bool:
    return stem(id) != id or len(baseline[id]) > 1 or "/" in id.partition("::")[2]


@lru_cache(16)
def _keeps_what_tests_share(path: str, old: str, new: str) -> bool:
    """Whether the file's helpers, fixtures and tables are as they were. Its imports may differ."""
    if not path.endswith(".py"):
        remaining = iter(new.splitlines())
        return all(line in remaining for line in old.splitlines() if not _IMPORT.match(line))
    try:
        was, now = (_statements(ast.parse(text.removeprefix("\ufeff")).body) for text in (old, new))
    except (SyntaxError, ValueError, RecursionError):
        return False
    bound = {name for name in was.values() if name}
    fresh = {code: name for code, name in now.items() if code not in was}
    return was.keys() <= now.keys() and all(
        name and name not in bound and not _APPLIES_TO_ALL.search(code) for code, name in fresh.items()
    )


def _statements(body: Sequence[ast.stmt], prefix: str = "") -> dict[str, str]:
    """The code of each statement but imports and tests, with the name that it defines, if that is all it does."""
    found = {}
    for node in body:
        if isinstance(node, ast.ClassDef):
            head = "".join(map(ast.dump, (*node.bases, *node.keywords, *node.decorator_list)))
            found[prefix + node.name + head] = prefix + node.name
            found |= _statements(node.body, f"{prefix}{node.name}.")
        elif isinstance(node, _Function):
            if not node.name.startswith("test") or "fixture" in "".join(map(ast.dump, node.decorator_list)):
                found[prefix + ast.dump(node)] = prefix + node.name
        elif isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
            found[prefix + ast.dump(node)] = prefix + target.id
        elif not (
            isinstance(node, ast.Import | ast.ImportFrom | ast.Pass)
            or (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
        ):
            found[prefix + ast.dump(node)] = ""
    return found
