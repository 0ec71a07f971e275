"""The step `name-dependants`: says which later work keeps a task from being dropped, once the suite has failed."""

from orchestrator.core.endings import Verdict
from orchestrator.core.evidence import Evidence, compare, shortfalls
from orchestrator.core.text import some
from workers.ecosystems.locating_tests import is_source, tests_in
from workers.landing.history import History
from workers.step.context import StepContext, verdict


def perform(step: StepContext) -> Verdict:
    task, clone, factory = step.spec.task, step.clone, step.workspaces
    assert task and task.amends
    evidence = Evidence.model_validate_json(step.get(step.work.evidence))
    found = compare(evidence.baseline, evidence.green, evidence.answerable, evidence.removed)
    broken = [*found.failing, *found.missing]
    history = History(clone, task.amends, factory.base, step.spec.list_path)
    later = [path for path in clone.changed(task.amends.commit, factory.base) if path != step.spec.list_path]
    tests = [path for path in later if factory.guard.is_test(path) and is_source(path)]
    holding = [path for path in tests if tests_in(path, clone.text(factory.base, path), broken)]
    # A build or a check that fails names no test, but its output names the file.
    others = history.authors_of(holding or [path for path in later if path in step.work.feedback[-1]])
    named = f" Later work depends on it: {some(others)}. Drop or revise that first." if others else ""
    return verdict("success", f"The suite is not green without it. {' '.join(shortfalls(evidence))}{named}")
