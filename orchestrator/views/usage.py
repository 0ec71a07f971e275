"""The tokens and dollars that sessions have used. A run's figures include its tasks'."""

from typing import Any

from orchestrator.store import listing
from orchestrator.store.connection import Store
from orchestrator.store.ledger import TOKEN_KINDS, usage, usages

__all__ = ["TOKEN_KINDS", "usage", "usages", "usages_of_unended_runs"]


def usages_of_unended_runs(store: Store) -> dict[str, dict[str, Any]]:
    ids = (id for status in ("running", "waiting", "paused") for id in listing.ids(store, "run", status))
    return usages(store, ids)
