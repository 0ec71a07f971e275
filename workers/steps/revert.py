"""The step `revert`: makes the patches that take a landed task back, unless later work depends on it."""

from orchestrator.core.endings import Verdict
from orchestrator.core.errors import InputError
from orchestrator.core.tasklist import Mark
from orchestrator.core.text import one_line, some
from orchestrator.core.work import Work
from workers.landing.history import History
from workers.proof.adopting import as_work
from workers.step.context import StepContext, verdict


def perform(step: StepContext) -> Verdict:
    task, clone, factory = step.spec.task, step.clone, step.workspaces
    assert task and task.amends
    history = History(clone, task.amends, factory.base, step.spec.list_path)
    if absence := history.absence():
        return verdict("error", f"There is nothing to drop. {absence}")
    if dependants := history.dependants():
        return _refuse("The list says that these depend on it", [f'"{one_line(text)}"' for text in dependants])
    tree = factory.base
    for commit in reversed(history.commits):
        tree, conflicts = clone.merge_trees(commit, tree, f"{commit}^")
        if conflicts := [path for path in conflicts if path != step.spec.list_path]:
            return _refuse(f"Later work has changed its lines in {some(conflicts)}", history.authors_of(conflicts))
    key, *joined = history.keys
    try:
        work = as_work(step, factory, tree)
    except InputError as error:
        return verdict("error", str(error))
    reverted = work.but(
        kind="revert",
        subject=one_line(task.text, 72),
        summary=f"This takes back {', '.join(commit[:10] for commit in history.commits)}.",
        # The person asks for the files to be as they were, whatever was opened to change them.
        opened=tuple(clone.changed(factory.base, tree)),
        mark=Mark(kind="revised" if history.is_revision else "dropped", key=key, also=tuple(joined)),
    )
    return reverted.verdict("success", reverted.summary)


def _refuse(why: str, others: list[str]) -> Verdict:
    named = f": {some(others)}. Drop or revise that first" if others else ""
    return Work().verdict("error", f"{why}{named}. Nothing has been changed.")
