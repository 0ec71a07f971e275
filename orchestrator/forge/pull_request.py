"""`--pr`: pushes a run's branch and opens its one pull request, with the user's own git and gh."""

import json
import shutil
import subprocess

from orchestrator.checkout.checkout import Checkout
from orchestrator.core.errors import InputError
from orchestrator.core.text import one_line
from orchestrator.store.secret_formats import without_keys
from orchestrator.views.markdown import markdown
from orchestrator.views.run import RunReport

SECONDS = 300
LONGEST_BODY = 60_000


def check(checkout: Checkout | None) -> Checkout:
    """Raises InputError unless a pull request could be opened. It is called before the run spends anything."""
    if checkout is None:
        raise InputError("--pr needs a checkout. Clone the repository, and run greenloop there.")
    if shutil.which("gh") is None:
        raise InputError("--pr needs GitHub's command line, gh. Install it, and run `gh auth login`.")
    if checkout.git("remote", "get-url", "origin") is None:
        raise InputError("--pr pushes to the remote `origin`, and this repository has none.")
    return checkout


def open_once(checkout: Checkout, report: RunReport) -> str | None:
    """Pushes the branch, opens a pull request unless it has one, and returns the URL. None if there are no commits."""
    branch = report.run.spec.branch
    commits = checkout.git(
        "log", "--reverse", "-z", "--format=%B", "--grep=^Greenloop-Session: ", f"HEAD..{branch}", "--"
    )
    if not branch or not commits:
        return None
    _run(checkout, "git", "push", "--quiet", "origin", f"refs/heads/{branch}:refs/heads/{branch}")
    earlier = _run(checkout, "gh", "pr", "list", "--head", branch, "--state", "all", "--json", "url,state,headRefOid")
    tip = checkout.tip(branch)
    for each in json.loads(earlier or "[]"):
        # One that was closed, or merged by squashing, has answered for these very commits.
        if each.get("state") not in ("CLOSED", "MERGED") or each.get("headRefOid") == tip:
            return str(each["url"])
    messages = [message.partition("\nGreenloop-")[0].strip() for message in commits.split("\0") if message.strip()]
    title = (
        messages[0].partition("\n")[0] if len(messages) == 1 else f"{len(messages)} tasks from {report.run.spec.title}"
    )
    own = tuple(f"Greenloop-Session: {task.session.id}\n" for task in report.tasks if task.session)
    others = [each for each in commits.split("\0") if each.strip() and not any(line in f"{each}\n" for line in own)]
    body = markdown(report, others, LONGEST_BODY)
    base = checkout.git("symbolic-ref", "--quiet", "--short", "HEAD")
    onto = ["--base", base] if base and checkout.git("rev-parse", "--verify", f"refs/remotes/origin/{base}") else []
    arguments = ["--head", branch, *onto, "--title", one_line(without_keys(title)), "--body-file", "-"]
    return _run(checkout, "gh", "pr", "create", *arguments, input=body).strip()


def _run(checkout: Checkout, *command: str, input: str = "") -> str:
    try:
        done = subprocess.run(command, cwd=checkout.root, input=input, capture_output=True, text=True, timeout=SECONDS)
        failure = (done.stderr or "it failed") if done.returncode else ""
    except subprocess.TimeoutExpired:
        failure = "it did not answer"
    if failure:
        raise InputError(f"The work is on its branch, but `{' '.join(command[:3])}` said: {one_line(failure, 400)}")
    return done.stdout
