"""Queues the jobs of a client, whose files may be read here."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from orchestrator.core.errors import Refused
from orchestrator.core.events import Started
from orchestrator.core.jobs import key_name, read_job, start_job
from orchestrator.runs.request import job_orders
from orchestrator.service.direct_decisions import first_change
from orchestrator.store import sessions
from orchestrator.store.connection import Store
from orchestrator.store.transaction import commit
from orchestrator.workflows import built_in

SUBMITTED_AT_ONCE = 100

Start = tuple[Started, str | None, str | None]
"""A job's first event, its list, and the name that its key takes."""


def read_jobs(jobs: Iterable[Mapping[str, Any]]) -> list[Start]:
    orders_for, run = cache(job_orders), built_in("run")
    starts: list[Start] = []
    for asked in (read_job(dict(job)) for job in jobs):
        repo, orders = orders_for(asked.workflow, asked.workflow_toml, asked.repo)
        starts.append((*start_job(sessions.new_id(), asked.but(repo=repo), run, orders), key_name(asked)))
    return starts


def queue(store: Store, starts: Sequence[Start]) -> list[str]:
    ids = []
    for at in range(0, len(starts), SUBMITTED_AT_ONCE):
        now, batch = store.now(), starts[at : at + SUBMITTED_AT_ONCE]
        changes = [first_change(event.but(at=now), text, (name, "") if name else None) for event, text, name in batch]
        for (event, _, name), new in zip(batch, commit(store, changes), strict=True):
            earlier = None if new or not name else sessions.owner(store, name)
            if not (new or earlier):
                raise Refused("A job's id or key was being taken at that very moment. Submit it again.")
            ids.append(earlier or event.spec.id)
    return ids
