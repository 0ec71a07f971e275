"""The worker process: a Celery worker that claims steps, renews their leases, and drains when it is signalled."""

import gc
import importlib
import os
import signal
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import structlog
from celery import Celery, signals
from celery.app import trace

from orchestrator.core.events import Cancelled
from orchestrator.core.workflow.actions import BUILT_IN_AGENTS, MODEL_AGENTS
from orchestrator.store import keys, presence
from orchestrator.store.attempt import retry_outages
from orchestrator.store.celery_message import STEP_TASK, celery_settings
from orchestrator.store.connection import Store, logging_errors
from orchestrator.store.environment import Environment
from orchestrator.store.events import send
from workers.runtime.capacity import Capacity
from workers.runtime.celery import control, transport
from workers.runtime.celery.pool import Threads
from workers.runtime.runner import StepRunner
from workers.step.context import Machine
from workers.steps.function import load_functions

BEAT_SECONDS = 0.25
DRAIN_SECONDS = 25
log = structlog.get_logger()


def serve(
    store: Store,
    environment: Environment,
    agents: Sequence[str],
    concurrency: int,
    test_runs: int,
    modules: Sequence[str],
) -> None:
    """Runs a worker until it is signalled. With no `agents` it serves them all, those of users' own workflows too."""
    # The cache holds copies of repositories and of their lent files. One that cannot be made is reported by a step.
    with suppress(OSError):
        environment.cache.mkdir(parents=True, exist_ok=True)
        environment.cache.chmod(0o700)
    machine = Machine(environment)
    machine.functions = load_functions(modules)
    Worker(store, machine, agents, Capacity(concurrency, test_runs)).start()


class Worker:
    def __init__(self, store: Store, machine: Machine, agents: Sequence[str], capacity: Capacity) -> None:
        self._store, self._machine, self._capacity = store, machine, capacity
        self._runner = StepRunner(store, machine)
        self._serves_all, self._agents = not agents, list(agents or BUILT_IN_AGENTS)
        self._deadline, self._fetches = float("inf"), False
        control.install(store, lambda: list(self._runner.active))
        capacity.wake = self._runner.claims.interrupt
        app = Celery("greenloop", set_as_current=True, config_source=celery_settings(store.url), fixups=[])
        transport.install(app)
        app.task(name=STEP_TASK, typing=False)(self._task())
        self._celery: Any = app.WorkController(
            hostname=f"greenloop-{os.getpid()}@{socket.gethostname()}",
            pool_cls=Threads,
            concurrency=capacity.total,
            queues=[keys.queue(agent) for agent in self._agents],
            ready_callback=lambda _: self._begin_fetching(),
            without_mingle=True,
            without_gossip=True,
            task_events=retry_outages(lambda: presence.is_present(store, presence.FLOWER)),
        )

    def start(self) -> None:
        signal.signal(signal.SIGTERM, lambda *_: self._drain(DRAIN_SECONDS))
        signal.signal(signal.SIGINT, lambda *_: self._drain(0))
        signals.task_revoked.connect(self._revoked, weak=False)
        threading.Thread(target=self._beat, daemon=True).start()
        if set(self._agents) & set(MODEL_AGENTS):
            threading.Thread(target=_load_model_client, daemon=True).start()
        trace.setup_worker_optimizations(self._celery.app, self._celery.hostname)
        gc.freeze()
        self._celery.start()

    def _begin_fetching(self) -> None:
        self._celery.pool.feed_from(self._fetch)
        self._fetches = True

    def _fetch(self) -> None:
        """Claims attempts for the free slots and no more, so a busy worker holds nothing that an idle one could run."""
        try:
            for attempt in self._runner.claim(self._capacity.offer(self._agents)):
                transport.deliver(self._celery.consumer, attempt)
                self._capacity.take(attempt.agent)
        except Exception:
            log.exception("The worker could not take steps, and tries again")
            time.sleep(1)

    def _task(self) -> Any:
        def step(session: str, token: str, agent: str) -> str:
            try:
                return self._runner.run(session, token)
            finally:
                self._capacity.release(agent)

        return step

    def _revoked(self, request: Any, **_: Any) -> None:
        """Cancels the session of a step that is revoked before it starts, which would otherwise wait for ever."""
        session, token, agent = request.args
        self._runner.claimed.pop((session, token), None)
        self._capacity.release(agent)
        send(self._store, session, Cancelled(reason="Its step was revoked."))

    def _drain(self, seconds: float) -> None:
        """Begins a graceful shutdown.

        Steps stop at their next turn, and any still running after `seconds` are handed back.
        """
        self._capacity.closed = True
        self._machine.draining.set()
        self._deadline = min(self._deadline, time.monotonic() + seconds)

    def _beat(self) -> None:
        announced = -float("inf")
        pause = min(BEAT_SECONDS, self._machine.environment.lease_seconds / 6)
        while not self._machine.draining.is_set():
            self._heartbeat()
            if self._serves_all:
                with logging_errors("Looking for new agents"):
                    self._take_on_new_agents()
            # One that Celery never started, as for want of a right in Redis, is not to pass for healthy.
            if self._fetches and time.monotonic() - announced > presence.PRESENCE_SECONDS / 3:
                with logging_errors("Announcing the worker"):
                    presence.announce(self._store, self._agents)
                    announced = time.monotonic()
            self._machine.draining.wait(pause)
        log.info("The worker is stopping, and hands its steps back", steps=len(self._runner.active))
        with logging_errors("Ending the wait for steps"):
            self._runner.claims.interrupt()
        while self._runner.active and time.monotonic() < self._deadline:
            self._heartbeat()
            time.sleep(0.02)
        # With Redis away this would wait for ever, and the leases will do the same in the end.
        last = threading.Thread(target=self._leave, daemon=True)
        last.start()
        last.join(1)
        os._exit(0)

    def _heartbeat(self) -> None:
        with logging_errors("Renewing leases"):
            self._runner.heartbeat()
        with logging_errors("Sending task events"):
            self._celery.hub.call_soon(transport.send_events, self._celery.consumer)

    def _leave(self) -> None:
        self._runner.hand_back()
        transport.send_events(self._celery.consumer)

    def _take_on_new_agents(self) -> None:
        consumer = self._celery.consumer
        if consumer.task_consumer is None:
            return
        for agent in presence.agents(self._store):
            if agent not in self._agents:
                self._agents.append(agent)
                self._runner.claims.interrupt()
                # So that Flower lists it among this worker's queues.
                self._celery.hub.call_soon(consumer.add_task_queue, keys.queue(agent))
                presence.announce(self._store, [agent])


def _load_model_client() -> None:
    """Imports the model's SDK ahead of need.

    That takes a second, which is better spent while the first steps wait for git.
    """
    # Its many classes are no garbage, and looking through them again and again would take a quarter of that time.
    gc.disable()
    try:
        importlib.import_module("workers.agent.model")
        gc.freeze()
    finally:
        gc.enable()
