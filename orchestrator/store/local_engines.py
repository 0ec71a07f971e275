"""What Redis holds for each local engine: its queues, and the sessions that wait in them."""

from collections.abc import Callable

from orchestrator.store import keys, listing, presence, sessions
from orchestrator.store.connection import Store

READ_AT_ONCE = 100


def has_unwatched_work(store: Store, engine: str) -> bool:
    """Whether one of this engine's jobs is under way that no `greenloop run` is watching."""
    ids = listing.ids(store, "run", "running")
    # The newest come first, as they are the last to end.
    for at in reversed(range(0, len(ids), READ_AT_ONCE)):
        found = sessions.load_readable(store, ids[at : at + READ_AT_ONCE])[0].values()
        if any(each.engine == engine and not presence.is_attached(store, each.id) for each in found):
            return True
    return False


def has_turn_in_hand(store: Store, engine: str) -> bool:
    """Whether this engine is still finishing a turn of a session that was paused, or has moved to another."""
    leased = [id.decode() for id in store.redis.zrange(keys.LEASES, 0, -1)]
    return any(
        each.leaving == engine or (each.engine == engine and not presence.is_attached(store, each.run or each.id))
        for each in sessions.load_readable(store, leased)[0].values()
    )


def waits_for_budget(store: Store, engine: str) -> bool:
    waiting = sessions.load_readable(store, listing.ids(store, "run", "waiting"))[0].values()
    return any(
        each.engine == engine and not each.paused and each.hold and each.hold.kind == "budget" for each in waiting
    )


def stranded(store: Store, is_running: Callable[[str], bool]) -> set[str]:
    """The jobs and runs that are under way, and have a step queued for an engine that has gone."""
    routes = [route for route in presence.routes(store) if not is_running(keys.split_route(route)[1])]
    queued = store.ask(*(("ZRANGE", keys.unclaimed(route), 0, -1) for route in routes))
    summaries = sessions.summaries_of(store, [id.decode() for ids in queued for id in ids])
    roots = sessions.summaries_of(store, sorted({each["run"] or each["id"] for each in summaries}))
    return {each["id"] for each in roots if each["status"] == "running" and not presence.is_attached(store, each["id"])}


def drop_idle_queues(store: Store) -> None:
    """Deletes the local engines' queues in which nothing waits, as each new environment gets new ones."""
    for route in presence.routes(store):
        if keys.split_route(route)[1]:
            store.script("drop", [keys.PUBLISHED, *keys.of_agent(route)], route)
