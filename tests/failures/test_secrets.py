"""The API key and Redis's password reach no log, history or monitor."""

import secrets
from urllib.parse import quote

import pytest
from celery import Celery

from orchestrator.store import sessions
from orchestrator.store.celery_message import celery_settings
from tests.harness import until


@pytest.mark.parametrize("form", ["unix://:{password}@{socket}", "unix://{socket}?password={password}"])
def test_the_key_and_redis_password_reach_no_log_history_or_monitor(rig, model, form):
    unique = secrets.token_hex(8)
    password = f"p@ss/{unique}"
    url = form.format(password=quote(password, safe=""), socket=rig.fleet.socket)
    id = rig.submit("tests.failures.steps:leak")
    rig.redis.config_set("requirepass", password)
    rig.orchestrator(GREENLOOP_REDIS_URL=url)
    rig.clerk(GREENLOOP_REDIS_URL=url, GREENLOOP_API_TOKEN=f"token-{unique}", GREENLOOP_WEBHOOK_SECRET=f"key-{unique}")
    until(lambda: rig.client.session(id).visit.faults)
    # What Flower's page of a worker shows.
    with Celery(config_source=celery_settings(url), set_as_current=False) as app:
        monitor = app.control.inspect(timeout=30, limit=1)
        shown = [monitor.conf(), monitor.stats()]
    assert all(shown)
    reason = sessions.history(rig.store, id)[1].ending.reason
    assert reason.startswith("RuntimeError: [redacted] unix://")
    wrong = rig.clerk(GREENLOOP_REDIS_URL=url.replace(unique, f"{unique}0"))
    assert wrong.wait(60) == 2
    rig.fleet.server.kill()
    until(lambda: "Redis is away" in rig.fleet.log() and "Cannot connect" in rig.fleet.log())
    assert "A step crashed" in rig.fleet.log()
    for secret in (unique, model.key):
        assert secret not in f"{reason} {shown} {rig.fleet.log()}"
        assert not any(secret.encode() in log.read_bytes() for log in rig.fleet.folder.rglob("*.aof"))
