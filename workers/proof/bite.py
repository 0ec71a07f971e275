"""Do the tests bite? Undoes each hunk of the implementation in turn, and finds those that no test notices."""

import re
import time
from dataclasses import dataclass

from orchestrator.core.evidence import Evidence, compare
from workers.workspace.clone import Clone
from workers.workspace.manifests import is_manifest
from workers.workspace.suite import SuiteRun, run_suite
from workers.workspace.workspace import Site

_PROSE = re.compile(r"(?i)\.(md|rst|txt|adoc)$|(^|/)(licen[cs]e|changelog|authors|\.gitignore)$")
_HEADER = re.compile(rb"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


@dataclass(frozen=True)
class Hunk:
    name: str
    path: str
    undone: bytes | None
    """The file without this hunk; None for no file."""


def bite(site: Site, without: str, tree: str, own: tuple[str, ...], evidence: Evidence) -> Evidence:
    hunks = [hunk for path in site.clone.changed(without, tree) for hunk in _hunks(site.clone, without, tree, path)]
    # Undoing the whole change is the red run over again.
    if not hunks or (len(hunks) == 1 and len(site.clone.changed(without, tree)) == 1 and not evidence.no_red):
        return evidence
    deadline = time.monotonic() + site.settings.tests.bite_seconds
    unnoticed: list[str] = []
    tried = 0
    with site.workspace() as workspace:
        for hunk in hunks:
            for only in (own, ()) if own else ((),):
                if (left := deadline - time.monotonic()) <= 0:
                    return evidence.but(unnoticed=tuple(unnoticed), untried_hunks=len(hunks) - tried)
                workspace.check_out(site.clone.edit(tree, {hunk.path: hunk.undone}))
                workspace.set_up()
                run = run_suite(workspace, only, timeout=left)
                if run.unfinished and time.monotonic() >= deadline:
                    return evidence.but(unnoticed=tuple(unnoticed), untried_hunks=len(hunks) - tried)
                if _notices(run, evidence, whole=not only):
                    break
            else:
                unnoticed.append(hunk.name)
            tried += 1
    return evidence.but(unnoticed=tuple(unnoticed))


def _notices(run: SuiteRun, evidence: Evidence, whole: bool) -> bool:
    found = compare(evidence.green, run.report.outcomes)
    return bool(run.problem or found.failing or (whole and found.missing))


def _hunks(clone: Clone, without: str, tree: str, path: str) -> list[Hunk]:
    if _PROSE.search(path) or is_manifest(path):
        return []
    old, new = clone.read(without, [path]).get(path), clone.read(tree, [path]).get(path)
    if not old or not new or b"\0" in old + new:
        return [Hunk(f"{path} (the whole file)", path, old)] if old or new else []
    old_lines, new_lines = re.findall(rb".*\n|.+", old), re.findall(rb".*\n|.+", new)
    hunks = []
    for numbers in _HEADER.findall(clone.git("diff-tree", "-p", "-U0", without, tree, "--", path)):
        old_at, old_count, new_at, new_count = (int(number or 1) for number in numbers)
        old_at, new_at = old_at - bool(old_count), new_at - bool(new_count)
        was, now = old_lines[old_at : old_at + old_count], new_lines[new_at : new_at + new_count]
        if any(line.strip() for line in (*was, *now)):
            lines = f"{new_at + 1}-{new_at + new_count}" if new_count > 1 else str(new_at + 1)
            hunks.append(
                Hunk(f"{path}:{lines}", path, b"".join([*new_lines[:new_at], *was, *new_lines[new_at + new_count :]]))
            )
    return hunks
