"""The fleet: which orchestrators and workers are alive, and what waits in their queues."""

from collections.abc import Iterable

from orchestrator.store import gauges, presence
from orchestrator.store.connection import Store

ORCHESTRATOR, PRESENCE_SECONDS = presence.ORCHESTRATOR, presence.PRESENCE_SECONDS


def fleet_view(store: Store) -> gauges.Gauges:
    """The queues, the hosts that serve them, and the orchestrators' backlog."""
    return gauges.read(store)


def unserved_roles(store: Store) -> list[str]:
    """The agents that have steps queued and no worker, and the orchestrator if events wait with none running."""
    return presence.unserved(store)


def absent_roles(store: Store, roles: Iterable[str]) -> list[str]:
    """The roles, among those given, that have sent no heartbeat lately."""
    return [role for role in roles if not presence.is_present(store, role)]


def is_alive_here(store: Store, role: str) -> bool:
    """True if a process on this host has sent a heartbeat for the role lately."""
    return presence.is_present(store, presence.on_this_host(role))


def check_redis(store: Store) -> None:
    """Raises one of `OUTAGES` if Redis does not answer."""
    store.redis.ping()
