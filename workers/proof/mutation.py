"""Mutation testing: undoes each hunk of the implementation's diff in turn, and finds those that no test notices."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

from orchestrator.core.evidence import Evidence, compare
from workers.ecosystems.locating_tests import code_of, is_prose, is_source
from workers.ecosystems.manifests import is_manifest
from workers.ecosystems.runners import Choice
from workers.git.clone import Clone
from workers.proof.suite import SuiteRun, run_suite
from workers.proof.trees import set_up
from workers.workspace.workspace import Workspace, WorkspaceFactory

_HEADER = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


@dataclass(frozen=True)
class Hunk:
    name: str
    path: str
    undone: bytes | None
    """The file without this hunk; None for no file."""


def check_mutations(
    factory: WorkspaceFactory, without: str, tree: str, own: tuple[str, ...], evidence: Evidence
) -> Evidence:
    changed = factory.clone.changed(without, tree)
    hunks = [hunk for path in changed for hunk in _hunks(factory.clone, without, tree, path)]
    # Undoing the whole change is the red run over again.
    if not hunks or len(hunks) == len(changed) == 1:
        return evidence
    deadline = time.monotonic() + factory.settings.tests.bite_seconds
    noticed: dict[Hunk, bool] = {}
    with factory.workspace() as workspace, suppress(TimeoutError):
        stand_alone = cache(lambda: not _notices(evidence, _run_until(deadline, workspace, tree, own), own))
        # The task's own tests settle most hunks, and quickly, so the whole suite gets only the time that is left.
        for only in dict.fromkeys((own, ())):
            for hunk in [hunk for hunk in hunks if hunk not in noticed]:
                run = _run_until(deadline, workspace, factory.clone.edit(tree, {hunk.path: hunk.undone}), only)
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
    run = set_up(workspace, tree) or run_suite(workspace, Choice(only), timeout=left)
    if run.unfinished and time.monotonic() >= deadline:
        raise TimeoutError
    return run


def _hunks(clone: Clone, without: str, tree: str, path: str) -> list[Hunk]:
    if is_prose(path) or is_manifest(path) or path.startswith(".github/") or path.endswith(".gitignore"):
        return []
    old, new = clone.read(without, [path]).get(path), clone.read(tree, [path]).get(path)
    if not old or not new or b"\0" in old + new:
        return [Hunk(f"{path} (the whole file)", path, old)] if old or new else []
    old_lines, new_lines = re.findall(rb".*\n|.+", old), re.findall(rb".*\n|.+", new)
    hunks, sides = [], (clone.unfiltered(each, [path]) for each in (without, tree))
    for numbers in _HEADER.findall(clone.git("diff-tree", "-p", "--text", "-U0", *sides, "--", path)):
        old_at, old_count, new_at, new_count = (int(number or 1) for number in numbers)
        old_at, new_at = old_at - bool(old_count), new_at - bool(new_count)
        was, now = old_lines[old_at : old_at + old_count], new_lines[new_at : new_at + new_count]
        undone = b"".join([*new_lines[:new_at], *was, *new_lines[new_at + new_count :]])
        is_comment = is_source(path) and code_of(path, undone) == code_of(path, new)
        if any(line.strip() for line in (*was, *now)) and not is_comment:
            lines = f"{new_at + 1}-{new_at + new_count}" if new_count > 1 else str(new_at + 1)
            hunks.append(Hunk(f"{path}:{lines}", path, undone))
    return hunks
