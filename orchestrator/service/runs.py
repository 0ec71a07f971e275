"""A branch has one run at a time: the one that has it goes on, or else a new one starts."""

from contextlib import suppress

from orchestrator.core.errors import InputError, Refused
from orchestrator.core.events import Paused, Resumed, Retried, Started
from orchestrator.core.session import Spec
from orchestrator.service.attachment import Attachment
from orchestrator.service.components import answers
from orchestrator.service.deciding import decide_here, first_change
from orchestrator.service.orders import Errand
from orchestrator.store import records, sessions
from orchestrator.store.commit import commit
from orchestrator.store.connection import Store
from orchestrator.workflows import built_in


def branch_name(repo: str, branch: str) -> str:
    return f"branch {records.digest(f'{repo} {branch}'.encode())}"


def take_up(store: Store, errand: Errand, name: str, attachment: Attachment) -> str:
    while True:
        owner = sessions.owner(store, name)
        earlier = sessions.load_many(store, [owner]).get(owner) if owner else None
        if earlier and earlier.end and errand.once and answers(store, earlier, errand):
            if earlier.end == "done":
                return earlier.id
            # What is stuck stays so, at no cost, and what a fix by hand has unblocked is built.
            with suppress(Refused):
                # It is not to move before it has today's orders.
                decide_here(store, earlier.id, Paused())
                decide_here(store, earlier.id, Retried())
            continue
        if earlier and not earlier.end:
            if earlier.spec.list_path != errand.list_path:
                raise InputError(
                    f"The run {earlier.id} has {errand.branch} for {earlier.spec.title}. Finish or cancel it."
                )
            attachment.follow(earlier.id)
            with suppress(Refused):
                return decide_here(store, earlier.id, Resumed(orders=errand.orders), errand.text).id
            continue
        id = sessions.new_id()
        spec = Spec(
            id=id,
            workflow=built_in("run"),
            title=errand.title,
            input=errand.input,
            repo=errand.repo,
            branch=errand.branch or f"greenloop/{id}",
            list_path=errand.list_path,
            aside=errand.aside,
        )
        notes = earlier.board.notes if earlier and earlier.board else ()
        attachment.follow(spec.id)
        started = Started(at=store.now(), spec=spec, orders=errand.orders, notes=notes)
        if commit(store, [first_change(started, errand.text, (name, owner or ""))])[0]:
            return spec.id
