"""Checks and queues a client's jobs, whose files may be read on this machine."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from orchestrator.core.errors import InputError, Refused
from orchestrator.core.events import Started
from orchestrator.core.jobs import Job, key_name, read_job, start_job
from orchestrator.runs.components import check_committed_design
from orchestrator.runs.request import find_checkout, find_workflow, job_options
from orchestrator.service.direct_decisions import first_change
from orchestrator.store import sessions
from orchestrator.store.connection import Store
from orchestrator.store.transaction import transact
from orchestrator.workflows import built_in

SUBMITTED_AT_ONCE = 100

Start = tuple[Started, str | None, str | None]
"""A job's first event, its list, and the name that its key takes."""


def read_jobs(jobs: Iterable[Mapping[str, Any]]) -> list[Start]:
    orders_for, run = cache(job_options), built_in("run")
    starts: list[Start] = []
    for asked in (read_job(dict(job)) for job in jobs):
        repo, options = orders_for(asked.workflow, asked.workflow_toml, asked.repo)
        starts.append((*start_job(sessions.new_id(), asked.but(repo=repo), run, options), key_name(asked)))
    return starts


def queue(store: Store, starts: Sequence[Start]) -> list[str]:
    """Stores the jobs' first events, and returns their ids. A key that is taken gives the id of its session."""
    ids = []
    for at in range(0, len(starts), SUBMITTED_AT_ONCE):
        now, batch = store.now(), starts[at : at + SUBMITTED_AT_ONCE]
        changes = [first_change(event.but(at=now), text, (name, "") if name else None) for event, text, name in batch]
        for (event, _, name), new in zip(batch, transact(store, changes), strict=True):
            earlier = None if new or not name else sessions.owner(store, name)
            if not (new or earlier):
                raise Refused("A job's id or key was being taken at that very moment. Submit it again.")
            ids.append(earlier or event.spec.id)
    return ids


def check_input(store: Store, repo: str, workflow: str, input: Mapping[str, str], key: str | None) -> None:
    """Refuses bad input to `greenloop submit` at once, in the words of the command line."""
    found = find_workflow(workflow, Path(repo))[0]
    reads_design = bool(found.doing("read-design"))
    if found.needs_repository and not (input.get("task") or input.get("design")):
        example = "design=docs/design/cart.md" if reads_design else 'task="Add slugify"'
        raise InputError(f"Say what is to be done, as in: --input {example}")
    # A key that is taken gives its session, whatever has become of the design since.
    name = key_name(Job().but(key=key))
    if name and sessions.owner(store, name):
        return
    if reads_design and "design" in input and (checkout := find_checkout(repo)):
        check_committed_design(checkout, input["design"])
