"""The step `adopt`: splits a person's commit into the two patches that the test-maker and the coder would have made."""

from orchestrator.core.build_output import ANYWHERE
from orchestrator.core.endings import Verdict
from orchestrator.core.errors import InputError
from orchestrator.core.manual_fixes import fix_for
from orchestrator.core.text import plural
from workers.proof.baseline import baseline
from workers.proof.changed_tests import test_changes
from workers.step.context import StepContext, verdict
from workers.workspace.workspace import LARGEST_PATCH


def perform(step: StepContext) -> Verdict:
    assert step.spec.task
    fix, clone = fix_for(step.spec.task, step.spec.input), step.clone
    factory = step.workspaces_at(fix.base)
    clone.fetch(fix.commit)
    known, files = clone.files(fix.base), clone.files(fix.commit)
    changed = {
        path: files.get(path)
        for path in clone.changed(fix.base, fix.commit)
        if path != step.spec.list_path and (path in known or not ANYWHERE.match_file(path))
    }
    tests = {path: entry for path, entry in changed.items() if factory.guard.is_test(path)}
    with_tests, whole = clone.edit(fix.base, tests), clone.edit(fix.base, changed)
    patches = clone.diff(fix.base, with_tests), clone.diff(with_tests, whole)
    if max(map(len, patches)) > LARGEST_PATCH:
        return verdict("error", f"The patch is larger than {LARGEST_PATCH:,} bytes.")
    try:
        before = baseline(step, factory)
    except InputError as error:
        return verdict("error", f"On the commit before it: {error}")
    return verdict(
        "success",
        f"{plural(len(tests), 'test file')} and {plural(len(changed) - len(tests), 'other file')}.",
        base=fix.base,
        kind=fix.kind,
        joined=fix.joined,
        tests=step.put(patches[0]),
        implementation=step.put(patches[1]),
        removed=[*fix.removed, *test_changes(clone, fix.base, with_tests, before).deleted],
        summary="Finished by hand, and reviewed by no agent.",
    )
