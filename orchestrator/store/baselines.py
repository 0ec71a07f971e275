"""What the tests do on a tree, shared by all workers. It is a cache."""

from orchestrator.core.evidence import Baseline, failing
from orchestrator.store import keys, records
from orchestrator.store.connection import Store

KEPT_SECONDS = 86_400
KEPT_WITH_FAILURES_SECONDS = 3600
"""A failure may be the machine's, and it excuses a test, so it is not believed for long."""


def load(store: Store, key: str) -> Baseline | None:
    stored = store.redis.get(keys.baseline(key))
    return Baseline.model_validate_json(records.unpack(stored)) if stored else None


def save(store: Store, key: str, baseline: Baseline) -> None:
    seconds = KEPT_WITH_FAILURES_SECONDS if failing(baseline.outcomes) else KEPT_SECONDS
    store.redis.set(keys.baseline(key), records.pack(baseline.model_dump_json().encode()), ex=seconds)
