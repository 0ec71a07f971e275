"""Prometheus metrics: counters from the feed, and gauges that are read when they are asked for."""

import collections
import threading
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily

from orchestrator.store.connection import Store
from orchestrator.views import listing
from orchestrator.views.feed import FeedEntry
from orchestrator.views.fleet import fleet_view
from orchestrator.views.usage import TOKEN_KINDS, usages, usages_of_unended_runs

SECONDS = (0.01, 0.05, 0.25, 1, 5, 15, 60, 180, 600, 1800, 3600)


class Metrics:
    def __init__(self, store: Store) -> None:
        self._store, self._registry, self._lock = store, CollectorRegistry(), threading.Lock()
        own: dict[str, Any] = {"namespace": "greenloop", "registry": self._registry}
        timed: dict[str, Any] = own | {"buckets": SECONDS}
        self._wait = Histogram("queue_wait_seconds", "From dispatch to claim.", ["agent"], **timed)
        self._step = Histogram("step_seconds", "From claim to completion.", ["agent"], **timed)
        self._lag = Histogram("event_lag_seconds", "From an event to the transaction that applies it.", **timed)
        self._attempts = Counter("attempts", "Attempts that have ended.", ["agent", "outcome"], **own)
        self._ended = Counter("sessions_ended", "Sessions that have ended.", ["kind", "status"], **own)
        self._lost = Counter("leases_lost", "Attempts whose worker was lost.", **own)
        self._tokens = Counter("tokens", "Tokens paid for.", ["kind"], **own)
        self._dollars = Counter("dollars", "US dollars paid.", **own)
        self._registry.register(self)
        self._counted = usages_of_unended_runs(store)
        """For each run that may still spend, how much of its ledger is accounted for."""
        self._active: set[str] = set()
        """The runs that may have spent more since they were last counted."""

    def record(self, entries: list[FeedEntry]) -> None:
        counts: collections.Counter[tuple[Counter, str, str]] = collections.Counter()
        timers = cache(lambda agent: (self._step.labels(agent), self._wait.labels(agent)))
        spenders = set()
        for entry in entries:
            # The pause of a run that has ended bears the time of that end.
            if entry.kind != "paused":
                self._lag.observe(max(0, entry.stored_at - entry.at))
            if attempt := entry.attempt:
                counts[self._attempts, attempt.agent, attempt.outcome] += 1
                if attempt.seconds is not None:
                    step, wait = timers(attempt.agent)
                    step.observe(attempt.seconds)
                    wait.observe(entry.waited or 0)
                if attempt.usd or attempt.seconds is None or entry.run:
                    spenders.add(entry.run or entry.session)
                if entry.kind == "lease-lost":
                    self._lost.inc()
            if entry.ended:
                counts[self._ended, "task" if entry.run else "run", entry.status] += 1
        self._follow_runs([entry for entry in entries if entry.run is None and entry.changed], spenders)
        for (counter, *labels), count in counts.items():
            counter.labels(*labels).inc(count)

    def _follow_runs(self, changes: list[FeedEntry], spenders: set[str]) -> None:
        with self._lock:
            self._counted |= {entry.session: {} for entry in changes if entry.version == 1}
            returned = {entry.session for entry in changes if not entry.ended and entry.session not in self._counted}
            self._counted |= usages(self._store, returned)
            self._active |= {id for id in spenders if id in self._counted}
            ended = {id for id, last in {entry.session: entry for entry in changes}.items() if last.ended}
            self._count_money(self._active & ended)
            self._active -= ended
            for id in ended:
                self._counted.pop(id, None)

    def exposition(self) -> bytes:
        # Money comes from the ledgers, as an attempt that is lost or cancelled never says what it spent.
        with self._lock:
            self._count_money(self._active)
            self._active.clear()
        return generate_latest(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = fleet_view(self._store)
        queues = now.queues
        yield _gauge(
            "queue_length", "Attempts that wait for a worker.", {(q.agent,): q.length for q in queues}, "agent"
        )
        oldest = {(q.agent,): q.oldest_seconds for q in queues}
        yield _gauge("queue_oldest_seconds", "How long the first of them has waited.", oldest, "agent")
        yield _gauge("worker_hosts", "Hosts that serve an agent.", {(q.agent,): len(q.hosts) for q in queues}, "agent")
        yield _gauge("orchestrator_hosts", "Hosts with an orchestrator.", {(): len(now.orchestrators)})
        yield _gauge("attempts_running", "Attempts that a worker holds.", {(): now.working})
        yield _gauge("oldest_event_seconds", "The age of the first event not yet decided.", {(): now.event_lag})
        yield _gauge("events_set_aside", "Events that could not be decided.", {(): now.set_aside})
        yield _gauge("sessions", "Stored sessions.", listing.counts(self._store), "kind", "status")

    def _count_money(self, runs: Iterable[str]) -> None:
        for id, usage in usages(self._store, runs).items():
            if usage != (before := self._counted[id]):
                self._counted[id] = usage
                self._dollars.inc(max(0, usage["usd"] - before.get("usd", 0)))
                for kind in TOKEN_KINDS:
                    self._tokens.labels(kind.removesuffix("_tokens")).inc(max(0, usage[kind] - before.get(kind, 0)))


def _gauge(name: str, help: str, values: dict[Any, Any], *labels: str) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"greenloop_{name}", help, labels=labels)
    for labelled, value in values.items():
        family.add_metric(labelled, value)
    return family
