"""What happens because time has passed: leases, alarms, lost messages, expiry, and who is still there."""

import socket
from collections.abc import Iterable

from orchestrator.store import keys, listing, sessions
from orchestrator.store.connection import Store
from orchestrator.store.envelope import step_message

ORCHESTRATOR = "orchestrator"
FLOWER = "flower"
PRESENCE_SECONDS = 15


def sweep(store: Store, lapsed_by: float) -> float:
    """Rings the alarms that are due, and ends the leases that had run out at `lapsed_by`. Returns Redis's time."""
    return float(store.script("sweep", [keys.EVENTS, keys.LEASES, keys.ALARMS, keys.ATTACHED], keys.SESSION, lapsed_by))


def routes(store: Store) -> list[str]:
    """Every agent that a step has been published for, once for each engine that it went to (see `keys.route`)."""
    return sorted(route.decode() for route in store.redis.hkeys(keys.PUBLISHED))


def agents(store: Store) -> list[str]:
    """Every agent that a step has been published for."""
    return sorted({keys.split_route(route)[0] for route in routes(store)})


def delivered(store: Store) -> dict[str, int]:
    """For each route, the number of the last message that has left its queue."""
    known, pipeline = routes(store), store.redis.pipeline()
    for route in known:
        pipeline.hget(keys.PUBLISHED, route).llen(keys.queue(route))
    counts = pipeline.execute()
    return {route: int(counts[2 * i] or 0) - counts[2 * i + 1] for i, route in enumerate(known)}


def republish(store: Store, numbers: dict[str, int]) -> None:
    """Publishes again each dispatch up to `numbers` that no worker has claimed."""
    for route, number in numbers.items():
        found = store.redis.zrangebyscore(keys.unclaimed(route), "-inf", number, withscores=True)
        lost = {id.decode(): score for id, score in found}
        for id, session in sessions.load_readable(store, lost)[0].items():
            token, step = session.token or "", session.visit.step if session.visit else ""
            named = [keys.session(id), keys.PUBLISHED, *keys.of_agent(route)]
            message = step_message(id, token, keys.split_route(route)[0], step)
            store.script("republish", named, id, token, route, message, lost[id])


def expire(store: Store, keep_seconds: float) -> int:
    """Deletes some of the runs that ended that long ago, with their tasks. Returns how many.

    A task that was retried into a later run may still name patches that this one stored for it, so the run's blobs
    stay, and come up for expiry again, for as long as any such task is kept."""
    ended_by, expired = store.now() - keep_seconds, 0
    ids = [id.decode() for id in store.redis.zrangebyscore(keys.EXPIRY, "-inf", ended_by, 0, 200)]
    # The latest first, as the tasks that go with it free the earlier runs' blobs.
    for id in reversed(ids):
        readable, damaged = sessions.load_readable(store, sessions.tasks_of(store, id))
        tasks = [*damaged, *(task for task, session in readable.items() if session.run == id)]
        moved = any(session.run != id for session in readable.values())
        kept = (keys.blobs(id), keys.tasks(id)) if moved else ()
        doomed = [key for each in (id, *tasks) for key in keys.all_of(each) if key not in kept]
        named = [keys.EXPIRY, keys.SUMMARIES, keys.OWNERS, *doomed]
        again = store.now() if moved else ""
        expired += store.script("expire", named, ended_by, id, " ".join(listing.INDEXES), again, *tasks)
    return expired


def attach(store: Store, run: str, seconds: float) -> None:
    """The run is paused unless this is said again in time, so it does not outlive the command that watches it."""
    store.script("extend", [keys.ATTACHED], seconds, run)


def detach(store: Store, run: str) -> None:
    store.redis.zrem(keys.ATTACHED, run)


def is_attached(store: Store, run: str) -> bool:
    return store.redis.zscore(keys.ATTACHED, run) is not None


def announce(store: Store, roles: Iterable[str]) -> None:
    """Says that this process serves these agents' queues, or is an orchestrator."""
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
