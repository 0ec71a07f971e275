"""Remote control: what the buttons of Flower, and `celery control`, do to a worker."""

import os
import signal
from collections.abc import Callable, Iterable
from typing import Any

from celery.worker import control

from orchestrator.core.events import Cancelled
from orchestrator.store.attempt import Attempt
from orchestrator.store.connection import Store
from orchestrator.store.events import send
from workers.step.redaction import redact

_KEPT = {"enable_events", "disable_events", "heartbeat"}
_panel: Any = control.Panel


def install(store: Store, running: Callable[[], Iterable[Attempt]]) -> None:
    flag_as_revoked = _panel.data["revoke"]

    def revoke(state: Any, task_id: str | list[str], **_: Any) -> Any:
        """Cancels the session of a running step. That ends the step, whose thread cannot be terminated."""
        ids = [task_id] if isinstance(task_id, str) else task_id
        for attempt in running():
            if f"{attempt.session.id}@{attempt.token}" in ids:
                send(store, attempt.session.id, Cancelled(reason="Its step was revoked."))
        return flag_as_revoked(state, ids)

    def shutdown(_state: Any, **_: Any) -> None:
        os.kill(os.getpid(), signal.SIGTERM)

    def refuse(_state: Any, **_: Any) -> dict[str, str]:
        return {"error": "A greenloop worker's queues and limits are set when it starts."}

    # The others would strand steps, or have the worker eat the jobs in the intake queue.
    for name, meta in _panel.meta.items():
        if meta.type == "control" and name not in _KEPT:
            _panel.data[name] = refuse
    # They quote the broker's URL, and Celery does not mask the password in that of a socket.
    for name in ("stats", "conf", "report"):
        _panel.data[name] = lambda state, answer=_panel.data[name], **more: _redacted(answer(state, **more))
    _panel.data.update(revoke=revoke, terminate=revoke, shutdown=shutdown)


def _redacted(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _redacted(each) for name, each in value.items()}
    return redact(value) if isinstance(value, str) else value
