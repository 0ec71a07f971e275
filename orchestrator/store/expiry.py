"""Retention: deletes the sessions that ended long ago."""

from orchestrator.store import branches, keys, listing, sessions
from orchestrator.store.connection import Store


def expire(store: Store, keep_seconds: float) -> int:
    """Deletes some of the runs that ended that long ago, with their tasks. Returns how many.

    A task that was retried into a later run may still name patches that this one stored for it, so the run's blobs
    stay, and come up for expiry again, for as long as any such task is kept."""
    ended_by, expired = store.now() - keep_seconds, 0
    ids = [id.decode() for id in store.redis.zrangebyscore(keys.EXPIRY, "-inf", ended_by, 0, 200)]
    runs = sessions.load_readable(store, ids)[0]
    # The latest first, as the tasks that go with it free the earlier runs' blobs.
    for id in reversed(ids):
        readable, damaged = sessions.load_readable(store, sessions.tasks_of(store, id))
        tasks = [*damaged, *(task for task, session in readable.items() if session.run == id)]
        moved = any(session.run != id for session in readable.values())
        kept = (keys.blobs(id), keys.tasks(id)) if moved else ()
        doomed = [key for each in (id, *tasks) for key in keys.all_of(each) if key not in kept]
        named = [keys.EXPIRY, keys.SUMMARIES, keys.OWNERS, *doomed]
        again = store.now() if moved else ""
        indexes = [*listing.INDEXES, *(branches.indexes(runs[id]) if id in runs else ())]
        expired += store.script("expire", named, ended_by, id, " ".join(indexes), again, *tasks)
    return expired
