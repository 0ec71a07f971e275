"""Turns a reviewer's request into a revision, and that revision's report into a reply."""

from dataclasses import replace

from orchestrator.core.markdown_text import block
from orchestrator.core.tasklist import trailers
from orchestrator.core.tasklist.model import Landed
from orchestrator.forge.reviews import Request
from orchestrator.runs.amendments import LandedTask, revision_request
from orchestrator.runs.deliveries import Read
from orchestrator.runs.hosted import Hosted
from orchestrator.runs.request import RunRequest
from orchestrator.views.run import RunReport
from orchestrator.views.session import diagnosis, has_given_up

NO_TASK = "greenloop has changed nothing, as this pull request holds no task of its own to revise."


def earlier_reply(hosted: Hosted, revisions: list[str], asked: Request) -> str | None:
    """The reply for a request whose commit has landed already, in a run that ended before it could reply."""
    answering = [each for each in hosted.commits(*revisions) if f"\n{asked.footer}\n" in each.message]
    return _done(answering[-1].id) if answering else None


def task_about(hosted: Hosted, revisions: list[str], path: str) -> Landed | None:
    """The last task among these revisions that changed the file, or else the last of all."""

    def marked(*paths: str) -> list[trailers.Marked]:
        log = hosted.checkout.git(*trailers.LOG_ARGUMENTS, "--no-merges", *revisions, "--", *paths)
        return [each for each in trailers.read(log or "") if each.session]

    standing = {each.mark.key: each for each in marked() if each.mark.kind in ("done", "dropped")}
    done = [key for key, each in standing.items() if each.mark.kind == "done"]
    keys = [each.mark.key for each in (marked(path) if path else ()) if each.mark.key in done] or done
    return Landed(key=keys[-1], commit=standing[keys[-1]].commit) if keys else None


def revision(read: Read, landed: Landed, asked: Request) -> RunRequest:
    """The request to revise a task, with the options of the run that `read` gives."""
    own = read()
    assert own.branch
    request = revision_request(LandedTask(landed, own.repo, own.branch, own.list_path), asked.words)
    task = request.orders.task
    assert task
    options = own.orders.but(workflow=request.orders.workflow, task=task, footers={task.text: asked.footer})
    return replace(request, orders=options.but(only=(), within=None))


def reply(report: RunReport) -> str | None:
    """What to tell the reviewer. None if the revision has yet to end, as when the budget has run out."""
    for task in (each.session for each in report.tasks if each.session):
        if not (task.spec.task and task.spec.task.amends):
            continue
        if task.work.commit:
            return _done(task.work.commit)
        if has_given_up(task):
            return f"greenloop has changed nothing for this.\n\n{block(diagnosis(task))}"
    return None


def _done(commit: str) -> str:
    return f"Done in {commit}."
