"""Flower, Celery's monitor, adapted to greenloop's queues and put behind a login."""

import asyncio
import logging
import os
import threading
from base64 import b64encode
from concurrent.futures import Future
from contextlib import suppress
from secrets import compare_digest
from typing import Any
from urllib.parse import urlsplit

from celery import Celery
from flower.app import Flower
from flower.urls import settings
from flower.views import BaseHandler
from tornado.httputil import HTTPServerRequest
from tornado.ioloop import IOLoop, PeriodicCallback
from tornado.options import options
from tornado.web import ErrorHandler

from orchestrator.core.errors import InputError
from orchestrator.store import keys, presence
from orchestrator.store.celery_message import celery_settings
from orchestrator.store.connection import OUTAGES, Store
from workers.runtime.celery import transport

STEPS_KEPT = 10_000
_PUBLISHING = ("/api/task/apply/", "/api/task/async-apply/", "/api/task/send-task/")


def start(store: Store, address: str, port: int, login: str) -> str:
    """Runs Flower until the process ends, and returns its URL once it listens."""
    listening: Future[int] = Future()

    def run() -> None:
        asyncio.set_event_loop(asyncio.new_event_loop())
        try:
            flower = _build(store, address, port, login)
            bound = flower.start_http_server()
            _be_present(store)
            flower.capp.control.enable_events()
        except Exception as error:
            listening.set_exception(error)
            return
        PeriodicCallback(lambda: flower.executor.submit(_be_present, store), presence.PRESENCE_SECONDS * 300).start()
        flower.io_loop.add_callback(listening.set_result, bound)
        flower.start()

    threading.Thread(target=run, daemon=True).start()
    try:
        return f"http://{f'[{address}]' if ':' in address else address}:{listening.result()}"
    except OSError as error:
        raise InputError(f"Flower cannot listen on {address}, port {port}: {error.strerror}.") from None


def _build(store: Store, address: str, port: int, login: str) -> Any:
    options.address, options.port, options.max_tasks = address, port, STEPS_KEPT
    options.tasks_columns = "name,uuid,state,result,received,runtime,worker"
    # Its buttons use its API, which `_Guarded` keeps from other sites' pages.
    os.environ["FLOWER_UNAUTHENTICATED_API"] = "true"
    options.basic_auth = [login]
    # It warns whenever there is no worker to answer.
    logging.getLogger("flower.inspector").setLevel(logging.ERROR)
    handler: Any = BaseHandler
    handler.get_broker = lambda _: _Queues(store)
    transport.follow_failovers()
    app = Celery("greenloop", config_source=celery_settings(store.url), fixups=[])
    return _Guarded(capp=app, options=options, io_loop=IOLoop.current(), **settings)  # type: ignore[no-untyped-call]


class _Guarded(Flower):
    """Flower's application, which refuses requests without the login, from other origins, or that publish a task."""

    def find_handler(self, request: HTTPServerRequest, **more: Any) -> Any:
        if status := self._refusal(request):
            return self.get_handler_delegate(request, _Refusal, {"status_code": status})
        return super().find_handler(request, **more)

    def _refusal(self, request: HTTPServerRequest) -> int | None:
        origin, logins = request.headers.get("Origin"), self.options.basic_auth
        if request.path.startswith(_PUBLISHING) or (origin and urlsplit(origin).netloc != request.host):
            return 403
        given = request.headers.get("Authorization", "").encode()
        return None if compare_digest(given, b"Basic " + b64encode(logins[0].encode())) else 401


class _Refusal(ErrorHandler):
    def set_default_headers(self) -> None:
        self.set_header("WWW-Authenticate", 'Basic realm="flower"')


class _Queues:
    """Flower's source of queue lengths.

    Its own lists only the queues that have a worker, and the others matter most.
    """

    def __init__(self, store: Store) -> None:
        self._store = store

    async def queues(self, served: list[str]) -> list[dict[str, Any]]:
        return await asyncio.to_thread(self._count, served)

    def _count(self, served: list[str]) -> list[dict[str, Any]]:
        redis = self._store.redis
        names = {*map(keys.queue, presence.agents(self._store)), *served} - {"celery"}
        lengths = {name: redis.llen(name) for name in sorted(names)}
        lengths[keys.CELERY_INTAKE[0]] = sum(map(redis.llen, keys.CELERY_INTAKE)) + redis.xlen(keys.INTAKE)
        return [{"name": name, "messages": length, "messages_ready": length} for name, length in lengths.items()]


def _be_present(store: Store) -> None:
    """Announces Flower, so that a worker that starts meanwhile sends task events from the first."""
    with suppress(*OUTAGES):
        presence.announce(store, [presence.FLOWER])
