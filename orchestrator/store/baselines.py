"""A cache of test results on unchanged trees (baselines), shared by all workers."""

from orchestrator.core.evidence import Baseline, failing
from orchestrator.store import keys, records
from orchestrator.store.connection import Store

KEPT_SECONDS = 86_400
KEPT_WITH_FAILURES_SECONDS = 3600
"""The shorter life of a baseline with failures, which may be the machine's fault and yet exempt those tests."""


def load(store: Store, key: str) -> Baseline | None:
    stored = store.redis.get(keys.baseline(key))
    return Baseline.model_validate_json(records.unpack(stored)) if stored else None


def save(store: Store, key: str, baseline: Baseline) -> None:
    seconds = KEPT_WITH_FAILURES_SECONDS if failing(baseline.outcomes) else KEPT_SECONDS
    store.redis.set(keys.baseline(key), records.pack(baseline.model_dump_json().encode()), ex=seconds)
