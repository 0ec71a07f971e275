"""The step `conflicts`: finds who has yet to resolve their part of a merge."""

import re

from orchestrator.core.endings import Verdict
from orchestrator.core.text import some
from workers.step.context import StepContext, verdict

_MARKER = re.compile(rb"(?m)^(<{7}|\|{7}|>{7}) [0-9a-f]{40}")


def perform(step: StepContext) -> Verdict:
    work, is_test = step.work, step.workspaces.guard.is_test
    assert work.merge
    contents = step.clone.stored(step.tree(*work.patches), work.merge.conflicts)
    for part in ("tests", "code"):
        paths = [path for path in work.merge.conflicts if is_test(path) == (part == "tests")]
        # A binary file, or one that a side has deleted, has no markers, and is still to be looked at.
        if paths and part not in work.merge.handed_out:
            merge = work.merge.but(handed_out=(*work.merge.handed_out, part))
            return verdict(part, f"To resolve: {some(paths)}.", merge=merge)
        if left := [path for path in paths if _MARKER.search(contents.get(path, b""))]:
            told = f"Conflict markers are left in {some(left)}."
            return verdict(
                part, told, **{"rejection": told} if part == "tests" else {"feedback": [*work.feedback, told]}
            )
    return verdict("resolved", "No conflict is left.")
