"""Requests that act on a run which is paused between two local commands, from what the store knows of it."""

from collections.abc import Callable
from pathlib import Path

from orchestrator.checkout.checkout import Checkout, read_list
from orchestrator.core.plans import DRAFT_LIST
from orchestrator.core.session import Session
from orchestrator.core.workflow.model import STUCK, Workflow
from orchestrator.runs.request import RunRequest, find_checkout, parse_list
from orchestrator.store import sessions
from orchestrator.store.connection import Store


def marking_request(store: Store, run: Session, task: Session) -> RunRequest:
    """A run beside the paused one that only marks a task as stuck on its branch. It runs no test and spends nothing."""
    spec = run.spec
    assert run.board and run.context and spec.repo
    options = run.board.orders.but(
        workflow=Workflow(name="mark", start=STUCK, steps={}), base=run.context.base, task=task.spec.task, until=None
    )
    options = options.but(resolver=None)
    text = _list_of(store, run) if options.sends_list else None
    title, lock = f"Mark {task.id} as stuck", f"the mark of {task.id}"
    return RunRequest(spec.repo, spec.branch, title, options, None, spec.list_path, text, beside=lock, aside=True)


def resumer(store: Store, run: Session) -> Callable[[], RunRequest] | None:
    """A reader of the request that started a run, with the list and the settings as they are when it is called.

    None if only the command that started it can go on: one that imports functions, or writes the list that it drafts.
    """
    spec, lock = run.spec, sessions.owned(store, run.id)
    if not (run.board and spec.repo and lock) or spec.outside:
        return None
    repo, started, stored = spec.repo, run.board.orders, _list_of(store, run)
    if started.workflow.where(lambda action: action.user_code) or started.workflow.doing(DRAFT_LIST):
        return None

    def read() -> RunRequest:
        options, checkout, path = started.but(until=None), find_checkout(repo), spec.list_path
        text = stored if options.sends_list else None
        if checkout:
            settings = options.applied_to(checkout.settings())
            options = options.but(settings=settings, instructions=checkout.instructions())
        if checkout and path:
            text = read_list(checkout.root / path, path)
            parse_list(text, path)
            options = options.but(base=checkout.head(), specs=checkout.uncommitted_specs(path))
        return RunRequest(repo, spec.branch, spec.title, options, checkout, path, text, lock=lock)

    return read


def edited_request(store: Store, run: Session) -> RunRequest | None:
    """The run's request as it is now, if the user has edited the list and the checkout is still on the same work."""
    if not (run.context and run.board and run.board.orders.sends_list and run.spec.list_path):
        return None
    checkout = Checkout(Path(run.spec.repo or ""))
    read = resumer(store, run) if checkout.root.is_absolute() and checkout.has(run.spec.list_path) else None
    request = read() if read and checkout.holds("HEAD", run.context.base) else None
    return request if request and request.text != _list_of(store, run) else None


def _list_of(store: Store, run: Session) -> str:
    return sessions.blob(store, f"{run.id}/{sessions.LIST}").decode()
