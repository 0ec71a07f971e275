"""One OpenTelemetry trace for each session, with a span for each attempt, whichever process made it.

Ids are hashes of the session's id and the attempt's token, so no context has to travel with a step.
"""

import hashlib
from typing import Any

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Link, SpanContext, Status, StatusCode, TraceFlags

from orchestrator.core.attempts import dispatched_at
from orchestrator.views.feed import FeedEntry

_BAD = ("fault", "lost", "stuck")


class Tracer:
    def __init__(self) -> None:
        self._processor = BatchSpanProcessor(OTLPSpanExporter())
        found = Resource.create()
        unnamed = str(found.attributes.get("service.name")).startswith("unknown_service")
        self._resource = found.merge(Resource({"service.name": "greenloop"})) if unnamed else found

    def record(self, entries: list[FeedEntry]) -> None:
        for entry in entries:
            if attempt := entry.attempt:
                known = {"attempt": attempt.token, "step": attempt.step, "agent": attempt.agent, "usd": attempt.usd}
                known |= {"worker": attempt.worker, "queue_wait_seconds": entry.waited}
                self._span(entry, attempt.step, attempt.token, dispatched_at(attempt.token), attempt.outcome, known)
            if entry.ended:
                self._span(entry, entry.workflow, "", entry.created, entry.status, {"run": entry.run})

    def close(self) -> None:
        self._processor.shutdown()  # type: ignore[no-untyped-call]

    def _span(self, entry: FeedEntry, name: str, token: str, began: float, outcome: str, known: dict[str, Any]) -> None:
        known |= {"session": entry.session, "outcome": outcome}
        span = ReadableSpan(
            name,
            context=_context(entry.session, token),
            parent=_context(entry.session) if token else None,
            links=[Link(_context(entry.run))] if entry.run and not token else [],
            resource=self._resource,
            attributes={f"greenloop.{key}": value for key, value in known.items() if value not in (None, "")},
            status=Status(StatusCode.ERROR if outcome in _BAD else StatusCode.UNSET),
            start_time=int(began * 1e9),
            end_time=int(entry.at * 1e9),
        )
        self._processor.on_end(span)


def _context(session: str, token: str = "") -> SpanContext:
    trace, span = (hashlib.sha256(name.encode()).digest() for name in (session, f"{session} {token}"))
    return SpanContext(int.from_bytes(trace[:16]), int.from_bytes(span[:8]), False, TraceFlags(TraceFlags.SAMPLED))
