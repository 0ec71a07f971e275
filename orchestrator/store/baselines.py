"""The outcome of each test on a tree, shared by all workers. It is a cache."""

from pydantic_core import from_json, to_json

from orchestrator.core.evidence import Outcomes
from orchestrator.store import keys, records
from orchestrator.store.connection import Store

KEPT_SECONDS = 86_400
KEPT_WITH_FAILURES_SECONDS = 3600
"""A failure may be the machine's, and it excuses a test, so it is not believed for long."""


def load(store: Store, key: str) -> Outcomes | None:
    stored = store.redis.get(keys.baseline(key))
    return {id: tuple(each) for id, each in from_json(records.unpack(stored)).items()} if stored else None


def save(store: Store, key: str, outcomes: Outcomes) -> None:
    failures = any("failed" in each or "error" in each for each in outcomes.values())
    seconds = KEPT_WITH_FAILURES_SECONDS if failures else KEPT_SECONDS
    store.redis.set(keys.baseline(key), records.pack(to_json(outcomes)), ex=seconds)
