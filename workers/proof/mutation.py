"""Mutation testing: undoes each hunk of the implementation in turn, and finds those that the task's tests miss."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from math import inf

from orchestrator.core.evidence import Evidence, compare, passing
from workers.ecosystems.locating_tests import code_of, is_prose, is_source
from workers.ecosystems.manifests import is_manifest
from workers.ecosystems.runners import Choice
from workers.git.clone import Clone
from workers.proof.own_tests import as_filter, own_ids
from workers.proof.suite import SuiteRun, run_suite
from workers.proof.trees import set_up
from workers.workspace.workspace import Workspace, WorkspaceFactory

PATIENCE_SECONDS = 10
"""With three times their usual time, how long tests may run before they count as hung by an undone hunk."""
_HEADER = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


@dataclass(frozen=True)
class Hunk:
    name: str
    path: str
    undone: bytes | None
    """The file without this hunk; None for no file."""


def check_mutations(factory: WorkspaceFactory, without: str, tree: str, chosen: Choice, evidence: Evidence) -> Evidence:
    """The evidence with the hunks that the task's tests, which are among the `chosen`, do not notice."""
    changed = factory.clone.changed(without, tree)
    hunks = [hunk for path in changed for hunk in _hunks(factory.clone, without, tree, path)]
    # Undoing the whole change is the red run over again.
    if not hunks or len(hunks) == len(changed) == 1:
        return evidence
    deadline, own = time.monotonic() + factory.settings.tests.bite_seconds, own_ids(evidence)
    noticed: dict[Hunk, bool] = {}
    with factory.workspace() as workspace, suppress(TimeoutError):
        # A test that needs another to have run first would seem to notice every hunk, so it is run with more of them.
        for choice in (_narrowest(chosen, own), Choice(chosen.files), Choice()):
            began = time.monotonic()
            intact = _run_until(deadline, workspace, tree, choice)
            if set(own) <= set(passing(intact.report.outcomes)):
                break
        patience = PATIENCE_SECONDS + 3 * (time.monotonic() - began)
        for hunk in hunks:
            run = _run_until(deadline, workspace, factory.clone.edit(tree, {hunk.path: hunk.undone}), choice, patience)
            found = compare(intact.report.outcomes, run.report.outcomes)
            noticed[hunk] = bool(run.problem or found.failing or found.newly_skipped or found.missing)
    unnoticed = tuple(hunk.name for hunk in hunks if noticed.get(hunk) is False)
    return evidence.but(unnoticed=unnoticed, untried_hunks=len(hunks) - len(noticed))


def _narrowest(chosen: Choice, own: list[str]) -> Choice:
    """Naming the tests makes pytest load every test file, which is wasted where the others are spared already."""
    if chosen.spared and all(path.endswith(".py") for path in chosen.files):
        return chosen
    return replace(chosen, tests=as_filter(chosen.files, own))


def _run_until(deadline: float, workspace: Workspace, tree: str, choice: Choice, patience: float = inf) -> SuiteRun:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    run = set_up(workspace, tree) or run_suite(workspace, replace(choice, explains=False), timeout=min(left, patience))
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
