"""Starts a run, or resumes the unfinished one that has its branch. A branch has one run at a time."""

from contextlib import suppress
from dataclasses import replace

from orchestrator.core.errors import InputError, Refused
from orchestrator.core.events import Paused, Resumed, Retried, Started
from orchestrator.core.jobs import branches_for, run_for
from orchestrator.core.session import Session, Spec
from orchestrator.local.assignment import assign
from orchestrator.runs.components import has_built
from orchestrator.runs.follower_lease import Attachment
from orchestrator.runs.request import RunRequest
from orchestrator.service.direct_decisions import decide_directly, first_change
from orchestrator.store import sessions
from orchestrator.store.branches import run_on
from orchestrator.store.connection import Store
from orchestrator.store.transaction import transact
from orchestrator.workflows import built_in


def unfinished_run(store: Store, repo: str, branch: str) -> Session | None:
    run = run_on(store, repo, branch)
    return run if run and not run.end else None


def on_free_branch(store: Store, request: RunRequest) -> RunRequest:
    """The request, on another branch if a different list's run has its own.

    The repository cannot tell that of a run that has landed nothing yet.
    """
    if request.list_path is None or request.beside or request.lock:
        return request
    plain, unique = branches_for(request.list_path)

    def list_on(branch: str) -> str | None:
        run = run_on(store, request.repo, branch)
        # Where the repository is a URL, it may be out of this machine's reach, and then runs are all the record.
        return run.spec.list_path if run and not (run.end and request.checkout) else None

    if request.branch == plain and (list_on(unique) or list_on(plain) not in (None, request.list_path)):
        return replace(request, branch=unique)
    if request.branch == unique and not list_on(unique) and list_on(plain) == request.list_path:
        return replace(request, branch=plain)
    return request


def start_or_resume(store: Store, request: RunRequest, name: str, attachment: Attachment, engine: str) -> str:
    """Returns the id of the run that serves the request."""
    while True:
        owner = sessions.owner(store, name)
        earlier = sessions.load_many(store, [owner]).get(owner) if owner else None
        if earlier and earlier.end and request.once and has_built(store, earlier, request):
            if earlier.end == "done":
                return earlier.id
            # What is stuck stays so, at no cost, and what a fix by hand has unblocked is built.
            with suppress(Refused):
                # Paused first, so that it does nothing before it has the new options.
                decide_directly(store, earlier.id, Paused())
                decide_directly(store, earlier.id, Retried())
            continue
        if earlier and not earlier.end:
            if earlier.spec.list_path != request.list_path:
                raise InputError(
                    f"The run {earlier.id} has {request.branch} for {earlier.spec.title}. Finish or cancel it."
                )
            attachment.follow(earlier.id)
            assign(store, earlier, engine)
            with suppress(Refused):
                return decide_directly(store, earlier.id, Resumed(orders=request.orders), request.text).id
            continue
        id = sessions.new_id()
        spec = Spec(
            id=id,
            workflow=run_for(request.orders.workflow, built_in("run")),
            title=request.title,
            input=request.input,
            repo=request.repo,
            branch=request.branch or f"greenloop/{id}",
            list_path=request.list_path,
            aside=request.aside,
            outside=request.outside,
        )
        notes = earlier.board.notes if earlier and earlier.board else ()
        attachment.follow(spec.id)
        started = Started(at=store.now(), spec=spec, orders=request.orders, notes=notes, engine=engine)
        if transact(store, [first_change(started, request.text, (name, owner or ""))])[0]:
            return spec.id
