"""The step `recall`, a revision's first: gives the agents the task that landed, and its diff."""

from orchestrator.core.endings import Verdict
from orchestrator.core.tasklist import Mark
from orchestrator.core.text import clip, plural
from orchestrator.core.work import Work
from workers.agent import briefing
from workers.agent.prompt import render
from workers.landing.history import History
from workers.step.context import StepContext, verdict

LONGEST_DIFF = 40_000


def perform(step: StepContext) -> Verdict:
    task, clone, factory = step.spec.task, step.clone, step.workspaces
    assert task and task.amends
    history = History(clone, task.amends, factory.base, step.spec.list_path)
    if absence := history.absence():
        return verdict("error", f"There is nothing to revise. {absence}")
    diffs, tests = [], set[str]()
    for commit in history.commits:
        changed = [path for path in clone.changed(f"{commit}^", commit) if path != step.spec.list_path]
        tests.update(filter(factory.guard.is_test, changed))
        code = {path: clone.files(commit).get(path) for path in changed if path not in tests}
        diffs.append(briefing.diff(step, f"{commit}^", clone.edit(f"{commit}^", code)))
    # The coder reads this too, so the tests are only named.
    diff = clip("\n".join(diffs), LONGEST_DIFF)
    details = render("revision.md", words=task.details, earlier=history.task(), diff=diff, tests=sorted(tests))
    found = Work(base=factory.base, details=details, mark=Mark(kind="revised", key=task.amends.key))
    return found.verdict("success", f"It revises {plural(len(history.commits), 'commit')}.")
