"""Presence: which processes are alive, known by heartbeats that lapse, and which queues nobody serves."""

import socket
from collections.abc import Iterable

from orchestrator.store import keys
from orchestrator.store.connection import Store

ORCHESTRATOR = "orchestrator"
FLOWER = "flower"
PRESENCE_SECONDS = 15


def routes(store: Store) -> list[str]:
    """Every agent that a step has been published for, once for each engine that it went to (see `keys.route`)."""
    return sorted(route.decode() for route in store.redis.hkeys(keys.PUBLISHED))


def agents(store: Store) -> list[str]:
    """Every agent that a step has been published for."""
    return sorted({keys.split_route(route)[0] for route in routes(store)})


def attach(store: Store, run: str, seconds: float) -> None:
    """Renews a command's lease on the run that it watches.

    The run is paused if the lease lapses, so it does not outlive the command.
    """
    store.script("extend", [keys.ATTACHED], seconds, run)


def detach(store: Store, run: str) -> None:
    store.redis.zrem(keys.ATTACHED, run)


def is_attached(store: Store, run: str) -> bool:
    return store.redis.zscore(keys.ATTACHED, run) is not None


def announce(store: Store, roles: Iterable[str]) -> None:
    """A heartbeat: records that this process serves these agents' queues, or is an orchestrator."""
    store.script(
        "extend", [keys.PRESENCE], PRESENCE_SECONDS, *(n for role in roles for n in (role, on_this_host(role)))
    )
    store.redis.zremrangebyscore(keys.PRESENCE, "-inf", store.now())


def on_this_host(role: str) -> str:
    return f"{role}@{socket.gethostname()}"


def is_present(store: Store, role: str) -> bool:
    return bool((store.redis.zscore(keys.PRESENCE, role) or 0) > store.now())


def unserved(store: Store) -> list[str]:
    """Each agent that has work queued and no worker, and the orchestrator if events wait with none to read them."""
    present = {role.decode() for role in store.redis.zrangebyscore(keys.PRESENCE, store.now(), "+inf")}
    absent = [agent for agent in agents(store) if agent not in present and store.redis.zcard(keys.unclaimed(agent))]
    return absent + ([ORCHESTRATOR] if ORCHESTRATOR not in present and store.redis.xlen(keys.EVENTS) else [])
