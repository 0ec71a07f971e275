"""The tests of the base that a task mends. Each is run again and again, before and after, in case it is flaky."""

import time
from collections.abc import Collection, Mapping
from functools import cache, partial

from orchestrator.core.evidence import Mend, Outcomes, failing, passing
from workers.ecosystems.locating_tests import names, tests_in
from workers.ecosystems.runners import Choice
from workers.proof.suite import EVERY_TEST, run_suite
from workers.proof.trees import set_up
from workers.workspace.workspace import Workspace, WorkspaceFactory

ENOUGH_FAILURES, MOST_RUNS = 3, 50
MOST_RUNS_OF_A_FAILING_TEST = 5
MOST_TESTS_NAMED = 50
"""More tests than this are chosen by their files."""


def named_tests(name: str, baseline: Outcomes) -> list[str]:
    """The failing tests that an id or a file's path stands for or, if none fails, the passing tests of that id."""
    return [id for id in failing(baseline) if names(name, id)] or [id for id in passing(baseline) if names(name, id)]


def files_of(factory: WorkspaceFactory, ids: Collection[str]) -> list[str]:
    """The base's files that hold these tests."""
    files = factory.clone.files(factory.base)
    named = {id: id.partition("::")[0] for id in ids}
    others = [id for id, path in named.items() if path not in files]
    candidates = factory.clone.readable(factory.base, filter(factory.guard.is_test, files)) if others else {}
    holding = (path for path, content in candidates.items() if tests_in(path, content.decode(errors="replace"), others))
    return sorted({*(path for path in named.values() if path in files), *holding})


def repeat_on_base(factory: WorkspaceFactory, baseline: Outcomes, ids: list[str]) -> dict[str, Mend]:
    """Runs the tests until each has failed a few times, or the runs or the suite's time limit are used up."""
    known = set(failing(baseline))
    mends = {id: Mend(runs=int(id in known), failures=int(id in known)) for id in ids}

    def is_settled(id: str) -> bool:
        mend, most = mends[id], MOST_RUNS_OF_A_FAILING_TEST if id in known else MOST_RUNS
        return mend.failures >= ENOUGH_FAILURES or mend.runs >= most

    with factory.workspace() as workspace:
        set_up(workspace, factory.base)
        choice = cache(partial(_choice, factory))
        deadline = time.monotonic() + factory.settings.tests.timeout
        while (open := [id for id in ids if not is_settled(id)]) and time.monotonic() < deadline:
            passed = _passing(workspace, choice(*open))
            for id in open:
                mends[id] = Mend(runs=mends[id].runs + 1, failures=mends[id].failures + (id not in passed))
    return mends


def repeat_with_change(workspace: Workspace, mends: Mapping[str, Mend], green: Outcomes) -> dict[str, Mend]:
    """Counts each test's passes in a row, up to what it needs. They have all passed once, in the whole run."""
    # An error in loading a file has no id once the file loads.
    counted = {id: mend.but(passes=1) for id, mend in mends.items() if id in green}
    needs_the_others, choice = False, cache(partial(_choice, workspace.factory))
    while open := [id for id, mend in counted.items() if mend.passes < mend.passes_needed]:
        passed = _passing(workspace, EVERY_TEST if needs_the_others else choice(*open))
        if failed := [id for id in open if id not in passed]:
            # One that never passed by itself before the change may need the tests that run before it.
            if needs_the_others or any(counted[id].is_flaky or counted[id].passes > 1 for id in failed):
                return {**mends, **counted, **{id: counted[id].but(failed_again=True) for id in failed}}
            needs_the_others = True
        counted |= {id: counted[id].but(passes=counted[id].passes + 1) for id in open if id in passed}
    return {**mends, **counted}


def _passing(workspace: Workspace, choice: Choice) -> set[str]:
    outcomes = run_suite(workspace, choice).report.outcomes
    return set(passing(outcomes)) - set(failing(outcomes))


def _choice(factory: WorkspaceFactory, *ids: str) -> Choice:
    is_few = len(ids) <= MOST_TESTS_NAMED and all("::" in id for id in ids)
    return Choice(files=files_of(factory, ids), tests=ids if is_few else ())
