"""Do the tests bite? Undoes each hunk of the implementation in turn, and finds those that no test notices."""

import ast
import re
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from orchestrator.core.evidence import Evidence, compare
from workers.workspace.clone import Clone
from workers.workspace.manifests import is_manifest
from workers.workspace.suite import SuiteRun, run_suite
from workers.workspace.workspace import Site, Workspace

_PROSE = re.compile(r"(?i)\.(md|rst|txt|adoc)$|(^|/)(licen[cs]e|changelog|authors|\.gitignore)$|^\.github/")
_HEADER = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


@dataclass(frozen=True)
class Hunk:
    name: str
    path: str
    undone: bytes | None
    """The file without this hunk; None for no file."""


def bite(site: Site, without: str, tree: str, own: tuple[str, ...], evidence: Evidence) -> Evidence:
    changed = site.clone.changed(without, tree)
    hunks = [hunk for path in changed for hunk in _hunks(site.clone, without, tree, path)]
    # Undoing the whole change is the red run over again.
    if not hunks or len(hunks) == len(changed) == 1:
        return evidence
    deadline = time.monotonic() + site.settings.tests.bite_seconds
    noticed: dict[Hunk, bool] = {}
    with site.workspace() as workspace, suppress(TimeoutError):
        stand_alone = cache(lambda: not _notices(evidence, _run_until(deadline, workspace, tree, own), own))
        # The task's own tests settle most hunks, and quickly, so the whole suite gets only the time that is left.
        for only in dict.fromkeys((own, ())):
            for hunk in [hunk for hunk in hunks if hunk not in noticed]:
                run = _run_until(deadline, workspace, site.clone.edit(tree, {hunk.path: hunk.undone}), only)
                seen = _notices(evidence, run, only)
                # A runner may run the whole suite, whatever it was asked for.
                if not only or run.report.outcomes.keys() == evidence.green.keys():
                    noticed[hunk] = seen
                # A test that needs another to have run first would seem to notice every hunk.
                elif seen and not stand_alone():
                    break
                elif seen:
                    noticed[hunk] = True
    unnoticed = tuple(hunk.name for hunk in hunks if noticed.get(hunk) is False)
    return evidence.but(unnoticed=unnoticed, untried_hunks=len(hunks) - len(noticed))


def _notices(evidence: Evidence, run: SuiteRun, only: tuple[str, ...]) -> bool:
    found = compare(evidence.green, run.report.outcomes)
    return bool(run.problem or found.failing or found.newly_skipped or (found.missing and not only))


def _run_until(deadline: float, workspace: Workspace, tree: str, only: tuple[str, ...]) -> SuiteRun:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    workspace.check_out(tree)
    workspace.set_up()
    run = run_suite(workspace, only, timeout=left)
    if run.unfinished and time.monotonic() >= deadline:
        raise TimeoutError
    return run


def _hunks(clone: Clone, without: str, tree: str, path: str) -> list[Hunk]:
    if _PROSE.search(path) or is_manifest(path):
        return []
    old, new = clone.read(without, [path]).get(path), clone.read(tree, [path]).get(path)
    if not old or not new or b"\0" in old + new:
        return [Hunk(f"{path} (the whole file)", path, old)] if old or new else []
    old_lines, new_lines = re.findall(rb".*\n|.+", old), re.findall(rb".*\n|.+", new)
    hunks = []
    for numbers in _HEADER.findall(clone.git("diff-tree", "-p", "--text", "-U0", without, tree, "--", path)):
        old_at, old_count, new_at, new_count = (int(number or 1) for number in numbers)
        old_at, new_at = old_at - bool(old_count), new_at - bool(new_count)
        was, now = old_lines[old_at : old_at + old_count], new_lines[new_at : new_at + new_count]
        undone = b"".join([*new_lines[:new_at], *was, *new_lines[new_at + new_count :]])
        if any(line.strip() for line in (*was, *now)) and not (path.endswith(".py") and _code(undone) == _code(new)):
            lines = f"{new_at + 1}-{new_at + new_count}" if new_count > 1 else str(new_at + 1)
            hunks.append(Hunk(f"{path}:{lines}", path, undone))
    return hunks


def _code(source: bytes) -> str | bytes:
    """Python less its comments, docstrings and layout, which no test could be expected to notice."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError):
        return source
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            node.body = node.body[ast.get_docstring(node) is not None :]
    return ast.dump(tree)
