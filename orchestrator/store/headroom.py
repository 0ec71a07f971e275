"""Reads what is still free under each cap. It is advice: only a reservation holds money."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from orchestrator.store.connection import Store
from orchestrator.store.ledger import NANO, Cap


@dataclass(frozen=True)
class Headroom:
    """What is neither spent nor reserved under one cap, and how many calls hold a reservation there."""

    nanodollars: float
    tokens: float
    calls: int


def headrooms(store: Store, caps: Sequence[Cap]) -> list[Headroom]:
    pipeline = store.redis.pipeline(transaction=False)
    for cap in caps:
        pipeline.hgetall(cap.ledger)
    return [
        Headroom(
            math.inf if cap.usd is None else cap.usd * NANO - int(fields.get(b"charged", 0)),
            math.inf if cap.tokens is None else cap.tokens - int(fields.get(b"tokens", 0)),
            sum(name.startswith(b"reserved:") for name in fields),
        )
        for cap, fields in zip(caps, pipeline.execute(), strict=True)
    ]
