"""Gauges of the fleet: its queues, its processes and its lag at this moment."""

from dataclasses import dataclass

from orchestrator.core.attempts import dispatched_at
from orchestrator.store import changes, keys, presence
from orchestrator.store.connection import Store


@dataclass(frozen=True)
class Queue:
    agent: str
    length: int
    oldest_seconds: float
    hosts: list[str]


@dataclass(frozen=True)
class Gauges:
    queues: list[Queue]
    orchestrators: list[str]
    """The hosts on which an orchestrator is alive."""
    working: int
    event_lag: float
    set_aside: int


def read(store: Store) -> Gauges:
    now, redis = store.now(), store.redis
    hosts: dict[str, list[str]] = {}
    for name in redis.zrangebyscore(keys.PRESENCE, now, "+inf"):
        role, _, host = name.decode().partition("@")
        if host:
            hosts.setdefault(role, []).append(host)
    pipeline = redis.pipeline().zcard(keys.LEASES).xrange(keys.EVENTS, count=1).xlen(keys.SET_ASIDE)
    for route in (routes := presence.routes(store)):
        # The Celery list also holds the messages of attempts that were taken back.
        pipeline.zcard(keys.unclaimed(route)).zrange(keys.unclaimed(route), 0, 0)
    working, oldest_event, set_aside, *rest = pipeline.execute()
    queues: dict[str, Queue] = {}
    for route, length, first in zip(routes, rest[::2], rest[1::2], strict=True):
        token = redis.hget(keys.session(first[0].decode()), "token") if first else None
        waited = max(0, now - dispatched_at(token.decode())) if token else 0
        agent = keys.split_route(route)[0]
        others = queues.get(agent, Queue(agent, 0, 0, hosts.get(agent, [])))
        queues[agent] = Queue(agent, others.length + length, max(others.oldest_seconds, waited), others.hosts)
    lag = max(0, now - changes.position(oldest_event[0][0].decode())[0] / 1000) if oldest_event else 0
    return Gauges([*queues.values()], hosts.get(presence.ORCHESTRATOR, []), working, lag, set_aside)
