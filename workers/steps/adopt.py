"""The step `adopt`: takes a person's commit as a task's work."""

from orchestrator.core.endings import Verdict
from orchestrator.core.errors import InputError
from orchestrator.core.manual_fixes import fix_for
from orchestrator.core.text import plural
from workers.proof.adopting import as_work
from workers.step.context import StepContext, verdict


def perform(step: StepContext) -> Verdict:
    assert step.spec.task
    fix, clone = fix_for(step.spec.task, step.spec.input), step.clone
    factory = step.workspaces_at(fix.base)
    clone.fetch(fix.commit)
    try:
        work = as_work(step, factory, fix.commit)
    except InputError as error:
        return verdict("error", str(error))
    with_tests, whole = step.tree(work.tests, base=fix.base), step.tree(*work.patches, base=fix.base)
    tests, others = clone.changed(fix.base, with_tests), clone.changed(with_tests, whole)
    return work.but(
        kind=fix.kind,
        joined=fix.joined,
        configures=fix.configures,
        opened=(*step.work.opened, *fix.configures),
        removed=(*fix.removed, *work.removed),
        summary="Finished by hand, and reviewed by no agent.",
    ).verdict("success", f"{plural(len(tests), 'test file')} and {plural(len(others), 'other file')}.")
