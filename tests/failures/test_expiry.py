"""Expired sessions leave no key in Redis."""

import pytest

from orchestrator.store import expiry, keys
from tests.failures.rig import GATE, NOTE
from tests.harness import honest, until

FIXTURES = {keys.FORMAT, keys.EVENTS, keys.RESULTS, keys.PUBLISHED, keys.PRESENCE, keys.FEED}
"""There is one of each, of bounded size, however many sessions there have been."""


@pytest.mark.heavy
def test_no_key_is_left_behind_once_ended_sessions_expire(rig, model):
    def lasting():
        names = [name.decode() for name in rig.redis.keys("greenloop*") if rig.redis.ttl(name) == -1]
        return set(names) - FIXTURES

    model.script(**honest())
    rig.orchestrator()
    rig.worker("--import", "tests.functions", "--import", "tests.failures.steps")
    project = rig.project()
    assert project.run().statuses == ["done"]
    rig.done(rig.client.submit(workflow=rig.workflow(NOTE), key="a key"))
    running = rig.submit(GATE)
    rig.starts(1)
    assert expiry.expire(rig.store, keep_seconds=3600) == 0
    rig.orchestrator(GREENLOOP_KEEP_DAYS="1e-9")
    until(lambda: [session["id"] for session in rig.client.sessions()] == [running])
    rig.client.cancel(running)
    until(lambda: not lasting())
    assert rig.redis.xlen(keys.EVENTS) == 0
    assert len(project.landed()) == 1
