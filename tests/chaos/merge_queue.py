"""The chaos run's task list: tasks that land side by side, of which every third fails in the merge queue at first."""

import re
import sys

from orchestrator.core.attempts import outcome_of
from orchestrator.store import sessions
from tests.harness import writes

DEBRIS = "# debris"
TIDY = f"""from pathlib import Path

def test_tidy():
    assert not [file for file in Path("shop").glob("*.py") if {DEBRIS!r} in file.read_text()]
"""
"""An old test, which only a run of the whole suite comes to."""


def coder(request):
    name = re.findall(r"Add (\w+)", request.task)[-1]
    slips = name.startswith("slip") and "FAILED tests.test_tidy" not in request.text
    return writes({f"shop/{name}.py": f"def value():\n    return '{name}'\n" + f"{DEBRIS}\n" * slips})


def start(project, tasks):
    project.commit({"tests/test_tidy.py": TIDY})
    text = "".join(f"- [ ] Add {'slip' if n % 3 == 1 else 'q'}{n}\n" for n in range(tasks))
    return project.run(text, "--detach", "--parallel", "4").json["session"]


def count(tally, client, run, project):
    """Each task must have one commit. Each file under tests/ has one test, so a commit's count shows what was run."""
    commits = project.git("rev-list", "main..greenloop/tasks").split()
    for commit in commits:
        files = project.git("ls-tree", "-r", "--name-only", commit).split()
        is_broken = any(DEBRIS in project.on_branch(path, commit) for path in files if path.startswith("shop/"))
        passed = f"Green: {sum(path.startswith('tests/') for path in files)} passed"
        tally.commits_broken_or_untested += is_broken or passed not in project.git("log", "-1", "--format=%B", commit)
    tally.effects_doubled += max(len(commits) - tally.queued_tasks, 0)
    tally.sessions_lost += client.session(run).status != "done" or len(commits) < tally.queued_tasks
    for id in sessions.tasks_of(client.store, run):
        history, session = sessions.history(client.store, id), client.session(id)
        tally.trials_failed += sum(outcome_of(event) == "failed" for event in history)
        tally.trials_recalled += sum(event.kind == "recalled" for event in history)
        if session.status != "done":
            tally.sessions_lost += 1
            print(f"{id} is {session.status}: {session.visit} {session.hold}", file=sys.stderr)
