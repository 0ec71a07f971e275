"""Timers: rings due alarms, ends lapsed leases, and publishes lost messages again."""

from orchestrator.store import keys, presence, sessions
from orchestrator.store.celery_message import step_message
from orchestrator.store.connection import Store


def sweep(store: Store, lapsed_by: float) -> float:
    """Rings the alarms that are due, and ends the leases that had run out at `lapsed_by`. Returns Redis's time."""
    return float(store.script("sweep", [keys.EVENTS, keys.LEASES, keys.ALARMS, keys.ATTACHED], keys.SESSION, lapsed_by))


def delivered(store: Store) -> dict[str, int]:
    """For each route, the number of the last message that has left its queue."""
    known, pipeline = presence.routes(store), store.redis.pipeline()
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
