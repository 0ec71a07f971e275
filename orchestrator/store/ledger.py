"""The ledgers of spending: reserve before a model call, settle after it.

Amounts are whole nanodollars, so that Redis adds them exactly.
"""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

from orchestrator.store import keys
from orchestrator.store.connection import Store

NANO = 10**9
DAY = 86_400
TOKEN_KINDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
INPUT_KINDS = ("input_tokens", "cache_read_tokens", "cache_write_tokens")


@dataclass(frozen=True)
class Cost:
    nanodollars: int = 0
    tokens: int = 0


@dataclass(frozen=True)
class Cap:
    """A limit on one ledger, and the name of the setting that it comes from."""

    ledger: str
    setting: str
    usd: float | None
    tokens: int | None = None


@dataclass(frozen=True)
class Reservation:
    """The most that one model call can cost. It counts as spent until it is settled."""

    name: str
    cost: Cost
    caps: Sequence[Cap]
    agent: str = ""


@dataclass(frozen=True)
class Settlement:
    """What a model call did cost, which replaces its reservation."""

    reservation: Reservation
    charged: Cost = Cost()
    """What counts against the caps: more than is known to be paid, where a reply was cut off."""
    paid: int = 0
    usage: dict[str, int] = field(default_factory=dict)
    replied: str | None = None
    """The model, if its reply came whole."""

    def changes(self) -> dict[str, str]:
        reserved = self.reservation.cost
        charged = {
            "charged": self.charged.nanodollars - reserved.nanodollars,
            "tokens": self.charged.tokens - reserved.tokens,
        }
        counts = charged | self.usage | {"paid": self.paid} | ({f"replies:{self.replied}": 1} if self.replied else {})
        share = f"by:{self.reservation.agent}:{self.replied or ''}"
        counts |= {f"{share}:{name}": amount for name, amount in (self.usage | {"paid": self.paid}).items() if amount}
        return {name: str(amount) for name, amount in counts.items()}


@dataclass(frozen=True)
class Contended:
    """A refused reservation that may fit once the calls under way have settled."""


@dataclass(frozen=True)
class Spent:
    """A refused reservation that exceeds a cap, with what is left under that cap."""

    cap: Cap
    left: Cost


def usage(store: Store, session: str) -> dict[str, Any]:
    """A session's tokens and dollars.

    `unconfirmed_usd` is reserved for calls that are under way or were lost, and counts against the budget.
    """
    return usages(store, [session])[session]


def usages(store: Store, sessions: Iterable[str]) -> dict[str, dict[str, Any]]:
    ids = list(sessions)
    stored = store.ask(*(("HMGET", keys.ledger(id), *TOKEN_KINDS, "paid", "charged") for id in ids))
    return dict(zip(ids, map(_usage, stored), strict=True))


def shares(store: Store, session: str) -> dict[tuple[str, str], dict[str, Any]]:
    """A session's usage for each agent and model."""
    found: dict[tuple[str, str], dict[str, bytes]] = {}
    for name, amount in store.redis.hgetall(keys.ledger(session)).items():
        if name.startswith(b"by:"):
            # A model's name may hold colons.
            _, agent, rest = name.decode().split(":", 2)
            model, _, kind = rest.rpartition(":")
            found.setdefault((agent, model), {})[kind] = amount
    return {names: _usage([*map(each.get, (*TOKEN_KINDS, "paid", "paid"))]) for names, each in found.items()}


def _usage(stored: list[bytes | None]) -> dict[str, Any]:
    *tokens, paid, charged = (int(n or 0) for n in stored)
    return dict(zip(TOKEN_KINDS, tokens, strict=True)) | {
        "usd": paid / NANO,
        "unconfirmed_usd": (charged - paid) / NANO,
    }


def settle(store: Store, settlement: Settlement) -> None:
    """Settles a model call that can no longer be journalled. It is idempotent."""
    reservation = settlement.reservation
    store.script("settle", [cap.ledger for cap in reservation.caps], reservation.name, to_json(settlement.changes()))


def has_replies(store: Store, run: str) -> bool:
    fields = store.redis.hgetall(keys.ledger(run))
    return int(fields.get(b"output_tokens", 0)) > 0 or any(name.startswith(b"replies:") for name in fields)


def count_rejection(store: Store, run: str, model: str, session: str) -> int:
    """How many of the run's sessions the model has rejected since its last reply; 0 if this one is counted already."""
    fields = store.redis.hgetall(key := keys.ledger(run))
    since = f"rejected:{model}:{int(fields.get(f'replies:{model}'.encode(), 0))}:"
    if not store.redis.hsetnx(key, since + session, 1):
        return 0
    return 1 + sum(name.startswith(since.encode()) for name in fields)


def today(store: Store) -> str:
    """The key of the whole fleet's ledger for this day, in UTC by Redis's clock."""
    key = keys.daily_ledger(time.strftime("%Y-%m-%d", time.gmtime(store.now())))
    store.redis.pipeline().hsetnx(key, "charged", 0).expire(key, 3 * DAY, nx=True).execute()
    return key


def back_off(store: Store, model: str, seconds: float) -> None:
    """Makes the whole fleet wait before it calls this model again. A longer wait is never shortened."""
    milliseconds = max(1, int(seconds * 1000))
    key = keys.backoff(model)
    store.redis.pipeline().set(key, 1, px=milliseconds, nx=True).pexpire(key, milliseconds, gt=True).execute()


def backoff_left(store: Store, model: str) -> float:
    return float(store.redis.pttl(keys.backoff(model))) / 1000
