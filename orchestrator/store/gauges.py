"""How the fleet stands at this moment."""

from dataclasses import dataclass

from orchestrator.core.timeline import dispatched_at
from orchestrator.store import feed, keys, timers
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
    """Their hosts."""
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
    for agent in (agents := timers.agents(store)):
        # The Celery list also holds the messages of attempts that were taken back.
        pipeline.zcard(keys.unclaimed(agent)).zrange(keys.unclaimed(agent), 0, 0)
    working, oldest_event, set_aside, *rest = pipeline.execute()
    queues = []
    for agent, length, first in zip(agents, rest[::2], rest[1::2], strict=True):
        token = redis.hget(keys.session(first[0].decode()), "token") if first else None
        waited = max(0, now - dispatched_at(token.decode())) if token else 0
        queues.append(Queue(agent, length, waited, hosts.get(agent, [])))
    lag = max(0, now - feed.position(oldest_event[0][0].decode())[0] / 1000) if oldest_event else 0
    return Gauges(queues, hosts.get(timers.ORCHESTRATOR, []), working, lag, set_aside)
