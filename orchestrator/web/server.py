"""Runs the server and its signals on threads of this process."""

import asyncio
import gc
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import uvicorn
from pydantic_core import to_json

from orchestrator.client.client import Client
from orchestrator.client.housekeeping import send_heartbeats
from orchestrator.core.errors import InputError
from orchestrator.service.logs import start_logging
from orchestrator.views.feed import EndedAttempt, FeedEntry
from orchestrator.web.access import Access, load_or_create_secret
from orchestrator.web.app import make_app
from orchestrator.web.event_stream import EventHub, Listener
from orchestrator.web.signals import webhooks
from orchestrator.web.signals.metrics import Metrics

_LOGGED = ("attempt", *EndedAttempt._fields[1:])


@dataclass(frozen=True)
class ServerAddress:
    url: str
    login_url: str
    token_file: Path | None


@contextmanager
def serving(
    client: Client, address: str, port: int, repo: str = "", json_logs: bool = False
) -> Iterator[ServerAddress]:
    """Serves until the block ends. `repo` fills in the form for a new job."""
    environment, store, stop = client.environment, client.store, threading.Event()
    token_file = environment.data / "api-token"
    token = environment.api_token or load_or_create_secret(token_file)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(address, port))
        host = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(address, f"[{address}]" if ":" in address else address)
        url = (environment.public_url or f"http://{host}:{listener.getsockname()[1]}").rstrip("/")
        metrics = Metrics(store)
        hub = EventHub(store, [metrics.record, *_tracing(stack), *([_log_attempts] if json_logs else [])])
        for each in webhooks.addresses(environment.webhooks):
            secret = environment.webhook_secret or load_or_create_secret(environment.data / "webhook-secret")
            _start(webhooks.Webhook(store, each, secret, url).serve, stop)
        app = make_app(client, Access(token, environment, address), hub, metrics, repo)
        config = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        server, loop = uvicorn.Server(config), asyncio.new_event_loop()
        # What has been imported lives as long as the process, and the collector need not walk it again and again.
        gc.freeze()
        reader, responder = _start(hub.serve, loop, stop), _start(loop.run_until_complete, server.serve([listener]))
        start_logging("The server is ready", json_logs)
        _start(send_heartbeats, store, "serve", stop)
        try:
            # After the #, the token is sent to no server and so is in no log.
            yield ServerAddress(
                url, f"{url}/login#{quote(token, safe='')}", None if environment.api_token else token_file
            )
        finally:
            stop.set()
            reader.join(2)
            server.should_exit = True
            responder.join(3)


def _listen(address: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except OSError as error:
        reason = (error.strerror or str(error)).partition(" (")[0]
        raise InputError(f"The dashboard cannot listen on {address}, port {port}: {reason}. Give another.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _tracing(stack: ExitStack) -> list[Listener]:
    if not any(os.environ.get(f"OTEL_EXPORTER_OTLP_{name}") for name in ("ENDPOINT", "TRACES_ENDPOINT")):
        return []
    if os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true":
        return []
    try:
        from orchestrator.web.signals.tracing import Tracer
    except ImportError:
        raise InputError(
            "Traces need greenloop's extra [tracing]. Install it, or set OTEL_SDK_DISABLED=true."
        ) from None
    stack.callback((tracer := Tracer()).close)
    return [tracer.record]


def _log_attempts(entries: list[FeedEntry]) -> None:
    """Logs each ended attempt as a line of JSON. It makes one write, as a fleet may end thousands in a second."""
    stamp = {"event": "An attempt ended", "level": "info", "timestamp": f"{datetime.now(UTC):%FT%T.%fZ}"}
    lines = [
        to_json(stamp | {"session": entry.session, "run": entry.run} | dict(zip(_LOGGED, entry.attempt, strict=True)))
        for entry in entries
        if entry.attempt
    ]
    if lines:
        print(b"\n".join([*lines, b""]).decode(), end="", file=sys.stderr, flush=True)


def _start(target: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread
