"""Starts a session for each job that other services have left. It reads no file and no repository for them."""

import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import structlog

from orchestrator.core.decide import decide
from orchestrator.core.errors import InputError
from orchestrator.core.jobs import Job, JobResult, key_name, read_job, result_of, start_job
from orchestrator.core.session import RunOptions
from orchestrator.core.text import one_line
from orchestrator.core.workflow.model import Workflow
from orchestrator.store import intake, results, sessions
from orchestrator.store.connection import OUTAGES, Store, logging_errors
from orchestrator.store.intake import Arrival
from orchestrator.store.transaction import Change, transact
from orchestrator.workflows import BUILT_IN, built_in, read_workflow

POLL_SECONDS = 0.2
"""The longest that a job from Celery waits to be read. A job on the stream does not wait at all."""
TRIM_SECONDS = 2
log = structlog.get_logger()


def serve_intake(store: Store, keep_seconds: float, stop: threading.Event) -> None:
    trimmed = -float("inf")
    while not stop.is_set():
        try:
            if time.monotonic() - trimmed > TRIM_SECONDS:
                trimmed = time.monotonic()
                with logging_errors("Trimming the results"):
                    results.trim(store, keep_seconds)
            if arrivals := intake.read(store, POLL_SECONDS):
                admit(store, arrivals)
        except Exception as error:
            # The entry is still there for the next round, and the events' loop reports an outage.
            if not isinstance(error, OUTAGES):
                log.exception("Intake failed")
            stop.wait(1)


def admit(store: Store, arrivals: Sequence[Arrival]) -> None:
    """Starts a session for each valid job, and rejects the others.

    Jobs that wait together share one script, and so one fsync.
    """
    now, admitted = store.now(), []
    for place, arrival in enumerate(arrivals):
        document = None
        try:
            job = read_job(document := arrival.document())
            # Sessions are listed by their time, which has to keep them in the order of their arrival.
            admitted.append((arrival, job, replace(_start_of(job, now + place * 1e-6), job=arrival.id)))
        except Exception as error:
            reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            intake.reject(store, arrival, one_line(reason, 1000), _sender(document))
    try:
        committed = transact(store, [change for _, _, change in admitted]) if admitted else []
    except OUTAGES:
        raise
    except Exception as error:
        # One job that cannot be stored must not hold up those that came with it, or after it.
        for arrival, job, _ in admitted:
            if len(admitted) > 1:
                admit(store, [arrival])
            else:
                intake.reject(store, arrival, f"The job cannot be stored ({type(error).__name__}).", job)
        return
    for (arrival, job, change), is_new in zip(admitted, committed, strict=True):
        if not is_new and change.owns and (owner := sessions.owner(store, change.owns[0])):
            intake.dismiss(store, arrival, job, _earlier_result(store, owner))


def accept(store: Store, document: object, engine: str) -> str:
    """Starts a job for a sender that waits for the answer, and returns its session's id.

    A known key returns the earlier one.
    """
    job = read_job(document)
    while not transact(store, [change := _start_of(job, store.now(), engine)])[0]:
        if change.owns and (earlier := sessions.owner(store, change.owns[0])):
            return earlier
    return change.decision.session.id


def _start_of(job: Job, now: float, engine: str = "") -> Change:
    options = RunOptions(workflow=workflow_of(job))
    started, text = start_job(sessions.new_id(), job, built_in("run"), options, outside=True)
    started, name = started.but(at=now, engine=engine), key_name(job)
    blobs = {sessions.LIST: text.encode()} if text else {}
    return Change(None, started, decide(None, started), blobs=blobs, owns=(name, "") if name else None)


def workflow_of(job: Job) -> Workflow:
    if job.workflow_toml is not None:
        return read_workflow("workflow_toml", job.workflow_toml)
    if job.workflow not in BUILT_IN:
        raise InputError(
            f'There is no workflow "{job.workflow}". Give {" or ".join(BUILT_IN)}, or your own as workflow_toml.'
        )
    return built_in(job.workflow)


def _earlier_result(store: Store, id: str) -> JobResult | None:
    """The result of the session that has a repeated job's key, if it has ended.

    A producer that lost the first answer would otherwise wait for ever.
    """
    # One session that cannot be read must not stop all intake.
    with suppress(InputError, ValueError):
        earlier = sessions.load(store, id)
        return result_of(earlier) if earlier.over else None
    return None


def _sender(document: object) -> Job:
    """The key and the reply address of a rejected job, as far as they are valid."""
    known: dict[str, object] = {}
    for name in ("key", "reply_to", "reply_as"):
        if isinstance(document, dict) and name in document:
            with suppress(InputError):
                read_job({name: document[name]})
                known[name] = document[name]
    return read_job(known)
