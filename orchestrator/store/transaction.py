"""The transaction: stores a decision's new state and carries out its commands, atomically, in one Lua script."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, assert_never

from pydantic_core import to_json

from orchestrator.core.commands import Announce, Command, Decision, Dispatch, Revoke, Send, SetAlarm
from orchestrator.core.events import Event
from orchestrator.core.session import Session
from orchestrator.store import branches, keys, listing, past_tasks, records, results
from orchestrator.store import changes as change_feed
from orchestrator.store.celery_message import step_message
from orchestrator.store.connection import Store
from orchestrator.store.events import StreamEntry

Write = tuple[str | bytes | int, ...]


@dataclass(frozen=True, slots=True)
class Change:
    """A decision to be stored, with the state and the event that it was made from."""

    before: Session | None
    event: Event
    decision: Decision
    entry: StreamEntry | None = None
    """The event as it stands in the stream; None for one that a client decided by itself."""
    blobs: Mapping[str, bytes] = field(default_factory=dict)
    owns: tuple[str, str] | None = None
    """A name (a branch, a job's key) that the session takes, and who must still be its owner for that."""
    job: str | None = None
    """The entry of the intake stream that the session is started for."""


def transact(store: Store, changes: Sequence[Change]) -> list[bool]:
    """Stores each change whose session is still at the version that it was decided from.

    Returns, for each, whether it was stored. One that was not must be decided again.
    """
    blobs: list[bytes] = []
    decisions = [_describe(change, blobs) for change in changes]
    return [
        bool(n)
        for n in store.script("transaction", [keys.EVENTS, keys.PUBLISHED], keys.GROUP, to_json(decisions), *blobs)
    ]


def _describe(change: Change, blobs: list[bytes]) -> dict[str, Any]:
    session = change.decision.session
    writes = [] if session is change.before else list(_writes(change))
    described: dict[str, Any] = {
        "key": keys.session(session.id),
        "version": str(change.before.version if change.before else 0),
        "writes": writes,
    }
    for name, content in change.blobs.items():
        blobs.append(records.pack(content))
        writes.append(("blob", keys.blobs(session.id), name, len(blobs) + 2))
    if change.owns:
        described["owner"] = (keys.OWNERS, *change.owns)
        writes.append(("HSET", keys.OWNERS, change.owns[0], session.id))
        writes.append(("HSET", keys.session(session.id), "owns", change.owns[0]))
    if change.entry:
        described["entry"] = change.entry.id
    if change.job:
        described["job"] = (keys.INTAKE, change.job)
    return described


def _writes(change: Change) -> Iterator[Write]:
    before, session = change.before, change.decision.session
    id = session.id
    spec = () if before else ("spec", records.dump_spec(session.spec))
    state = ("version", str(session.version), "state", records.dump_state(session))
    yield ("HSET", keys.session(id), *spec, *state, "paused", str(int(session.interrupted)))
    yield ("RPUSH", keys.history(id), change.entry.event if change.entry else change.event.model_dump_json())
    yield ("HSET", keys.SUMMARIES, id, records.dump_summary(session))
    yield change_feed.write(before, change.event, session)
    yield from listing.writes(before, session)
    yield from past_tasks.writes(before, session)
    yield from branches.writes(before, change.event, session)
    if session.run and (before is None or before.run != session.run):
        yield ("ZADD", keys.tasks(session.run), "NX", repr(session.updated), id)
    if session.run is None and session.end != (before.end if before else None):
        yield ("ZADD", keys.EXPIRY, repr(session.updated), id) if session.end else ("ZREM", keys.EXPIRY, id)
    for command in change.decision.commands:
        yield from _carry_out(session, command)
    if before and before.assignment is not session.assignment:
        yield from _move(before, session)


def _move(before: Session, session: Session) -> Iterator[Write]:
    """Offers a queued attempt to the session's new engine. If a worker has it already, the offer fails its claim."""
    agent, visit = session.agent, session.visit
    if before.engine != session.engine and session.leaving is not None and agent and visit and visit.token:
        yield ("ZREM", keys.unclaimed(keys.route(agent, before.engine)), session.id)
        yield _publish(session, agent, visit.step, visit.token)


def _publish(session: Session, agent: str, step: str, token: str) -> Write:
    id, route = session.id, keys.route(agent, session.engine)
    return ("publish", *keys.of_agent(route), route, id, step_message(id, token, agent, step))


def _carry_out(session: Session, command: Command) -> Iterator[Write]:
    id = session.id
    match command:
        case Dispatch(agent, step, token):
            yield ("HSET", keys.session(id), "token", token)
            yield _publish(session, agent, step, token)
        case Revoke(agent):
            yield ("HDEL", keys.session(id), "token", "claim")
            yield ("ZREM", keys.LEASES, id)
            yield ("ZREM", keys.unclaimed(keys.route(agent, session.engine)), id)
        case SetAlarm(alarm, due):
            yield ("HSET", keys.session(id), "alarm", alarm)
            yield ("ZADD", keys.ALARMS, repr(due), id)
        case Send(to, event):
            yield ("XADD", keys.EVENTS, "*", "session", to, "event", event.model_dump_json())
        case Announce():
            yield from results.announce(session)
        case _:
            assert_never(command)
