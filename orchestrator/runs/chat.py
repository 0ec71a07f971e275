"""The sessions that chat starts: questions for its router, and the work itself."""

from collections.abc import Iterator
from typing import Any

from orchestrator.checkout.checkout import Checkout
from orchestrator.core.errors import InputError
from orchestrator.core.events import Started
from orchestrator.core.jobs import read_job, start_job
from orchestrator.core.run_data import Context
from orchestrator.core.scheduler import NOTES_KEPT
from orchestrator.core.session import Session, Spec
from orchestrator.core.tasklist.model import Task, TaskKey
from orchestrator.core.text import one_line
from orchestrator.runs.request import read_run_options
from orchestrator.store import keys, sessions
from orchestrator.store.connection import Store
from orchestrator.views.session import RESUMED_FROM, summary
from orchestrator.workflows import built_in


def question(checkout: Checkout, workflow: str, text: str, **input: Any) -> Started:
    """The first event of a session that only answers chat, such as the router's."""
    started = _session_without_run(checkout, workflow, text, "", input)
    return started.but(spec=started.spec.but(aside=True))


def launch(
    store: Store, checkout: Checkout, task: str, executor: str, resume: str | None
) -> tuple[Started, str | None]:
    """The first event of the requested work and, for `tdd`, its one-line list."""
    chain = list(_chain(store, resume))
    job = read_job({"repo": str(checkout.root), "input": {"task": task, RESUMED_FROM: resume}})
    base = _base(checkout, chain)
    notes = _notes(store, chain[0]) if chain else ()
    options = read_run_options(checkout, "tdd")
    if executor == "tdd":
        started, text = start_job(sessions.new_id(), job, built_in("run"), options.but(base=base))
        return started.but(notes=notes), text
    author = options.model_dump(mode="json", include={"identity", "signing"})
    given: dict[str, Any] = job.input | {"author": author, "notes": [*notes]}
    for session in chain:
        if session.spec.workflow.name == "claude" and store.redis.hexists(keys.blobs(session.id), "draft"):
            given["checkpoint"] = f"{session.id}/draft"
            # Work that was stopped is in no commit, and fits only the base that it was begun on.
            if session.status != "done" and session.context and session is _last_with_work(store, chain):
                given["unfinished"], base = True, session.context.base
            break
    started = _session_without_run(checkout, "claude", task, base, given)
    return started.but(spec=started.spec.but(branch=f"greenloop/{started.spec.id}")), None


def _session_without_run(checkout: Checkout, workflow: str, text: str, base: str, input: dict[str, Any]) -> Started:
    spec = Spec(
        id=sessions.new_id(),
        workflow=built_in(workflow),
        title=one_line(text),
        input=input,
        repo=str(checkout.root),
        task=Task(key=TaskKey(text=text), line=1, state="open"),
    )
    return Started(spec=spec, context=Context(base=base, tip=base, settings=checkout.settings()))


def _chain(store: Store, id: str | None) -> Iterator[Session]:
    """A session, and those that it continued, newest first."""
    while id and (session := sessions.load_many(store, [id]).get(id)):
        yield session
        id = session.spec.input.get(RESUMED_FROM)


def _last_with_work(store: Store, chain: list[Session]) -> Session:
    return next(each for each in chain if each.run_data.landed or store.redis.hexists(keys.blobs(each.id), "draft"))


def _base(checkout: Checkout, chain: list[Session]) -> str:
    """The commit to build on: the tip of the earlier work's branch, or HEAD once that has merged the work."""
    head = checkout.head()
    for session in chain:
        if landed := session.run_data.landed:
            tip = checkout.tip(session.spec.branch)
            if any(checkout.holds(head, commit) for commit in (tip, landed) if commit):
                return head
            if not tip:
                raise InputError(f'The branch {session.spec.branch} is gone. Ask again, and answer "new".')
            return tip
    return head


def _notes(store: Store, earlier: Session) -> tuple[str, ...]:
    kept = earlier.board.notes if earlier.board else earlier.spec.input.get("notes", ())
    did = f'An earlier request, "{earlier.spec.title}", is {earlier.status}: {summary(store, earlier)}'
    return (*kept, did)[-NOTES_KEPT:]
