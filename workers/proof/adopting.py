"""Splits a change that no agent made into the two patches that the test-maker and the coder would have made."""

from orchestrator.core.build_output import ANYWHERE
from orchestrator.core.errors import InputError
from orchestrator.core.work import Work
from workers.proof.baseline import baseline
from workers.proof.changed_tests import test_changes
from workers.step.context import StepContext
from workers.workspace.workspace import LARGEST_PATCH, WorkspaceFactory


def as_work(step: StepContext, factory: WorkspaceFactory, tree: str) -> Work:
    """The change from the base to `tree`, less the list and new build output, with its deleted tests declared.

    Raises InputError for one that is too large, or whose base cannot be tested.
    """
    clone, base = step.clone, factory.base
    known, files = clone.files(base), clone.files(tree)
    changed = {
        path: files.get(path)
        for path in clone.changed(base, tree)
        if path != step.spec.list_path and (path in known or not ANYWHERE.match_file(path))
    }
    with_tests = clone.edit(base, {path: entry for path, entry in changed.items() if factory.guard.is_test(path)})
    tests, code = clone.diff(base, with_tests), clone.diff(with_tests, clone.edit(base, changed))
    if max(len(tests), len(code)) > LARGEST_PATCH:
        raise InputError(f"The patch is larger than {LARGEST_PATCH:,} bytes.")
    try:
        before = baseline(step, factory)
    except InputError as error:
        raise InputError(f"On the commit before it: {error}") from None
    deleted = test_changes(clone, base, with_tests, before).deleted
    return Work(base=base, tests=step.put(tests), implementation=step.put(code), removed=deleted)
