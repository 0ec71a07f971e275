"""An error that nobody foresaw holds up only what it belongs to."""

from subprocess import TimeoutExpired

import psutil
import pytest

from orchestrator import Client, OrchestratorError
from orchestrator.core.events import Paused
from orchestrator.service import engine, intake
from orchestrator.store import keys, presence, records
from orchestrator.store.environment import Environment
from orchestrator.store.events import send
from orchestrator.store.intake import read
from tests.failures.rig import GATE, MODULES, NOTE
from tests.failures.workflows import function_workflow
from tests.harness import processes_in, until


def unstorable(monkeypatch, is_bad):
    def dump_state(session, whole=records.dump_state):
        if is_bad(session):
            raise UnicodeError("No room for \udcff")
        return whole(session)

    monkeypatch.setattr(records, "dump_state", dump_state)


def test_an_event_that_cannot_be_committed_is_set_aside_and_its_batch_goes_on(rig, monkeypatch):
    ids = [rig.submit(NOTE) for _ in range(3)]
    for id in ids:
        send(rig.store, id, Paused())
    unstorable(monkeypatch, lambda session: session.id == ids[1])
    orchestrator = engine.Orchestrator(rig.store, Environment())
    orchestrator.drain()
    assert [rig.client.session(id).status for id in ids] == ["paused", "running", "paused"]
    orchestrator.recover()
    ((_, aside),) = rig.redis.xrange(keys.SET_ASIDE)
    assert (aside[b"session"].decode(), aside[b"reason"]) == (ids[1], b"UnicodeError: No room for ?")
    assert rig.redis.xlen(keys.EVENTS) == 0


def test_a_job_that_cannot_be_committed_is_rejected_and_its_batch_starts(rig, monkeypatch):
    for key in "abc":
        job = f'{{"key": "{key}", "repo": "/srv/shop", "input": {{"task": "Add slugify"}}}}'
        rig.redis.xadd(keys.INTAKE, {"job": job})
    unstorable(monkeypatch, lambda session: session.spec.key == "b")
    intake.admit(rig.store, read(rig.store, 0.01))
    assert sorted(each["key"] for each in rig.client.sessions()) == ["a", "c"]
    assert [entry[b"key"] for _, entry in rig.redis.xrange(keys.REJECTED)] == [b"b"]
    assert rig.redis.xlen(keys.INTAKE) == 0


def test_a_chore_that_always_fails_stops_neither_leases_nor_events(rig):
    # Neither the worker nor the orchestrator can decode this agent's name, and the sweep cannot read its alarms.
    rig.redis.hset(keys.PUBLISHED, b"\xff", 1)
    rig.redis.set(keys.ALARMS, "not a sorted set")
    rig.orchestrator()
    rig.worker("--import", "tests.failures.steps")
    workflow = function_workflow(rig.folder, {"step": GATE}, agent="coder")
    job = rig.client.submit(workflow=workflow, input={"folder": str(rig.folder)})
    rig.starts(1)
    until(lambda: "Looking for new agents failed" in rig.fleet.log())
    first = rig.redis.zscore(keys.LEASES, job)
    until(lambda: rig.redis.zscore(keys.LEASES, job) > first)
    rig.open_gate()
    rig.done(job)
    assert "Sweeping the timers failed" in rig.fleet.log()


def test_a_wait_ends_once_the_embedded_redis_is_gone_for_good(tmp_path, monkeypatch):
    monkeypatch.setenv("GREENLOOP_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("GREENLOOP_REDIS_URL", raising=False)
    with pytest.raises(OrchestratorError, match="The embedded Redis keeps stopping"), Client() as client:
        monkeypatch.setattr(client, "start_engine", lambda: None)
        keeper = psutil.Process(client.store.redis.info()["process_id"]).parent()
        keeper.kill()
        until(lambda: keeper.status() == psutil.STATUS_ZOMBIE and not processes_in(tmp_path))
        client.wait("any", timeout=30)


def test_the_liveness_probe_fails_only_where_a_restart_would_help(rig):
    def probes():
        started = [rig.fleet.start("health", "clerk", *option) for option in ((), ("--live",))]
        return [process.wait(60) for process in started]

    assert probes() == [1, 1]
    rig.redis.zadd(keys.PRESENCE, {presence.on_this_host("clerk"): "+inf"})
    assert probes() == [0, 0]
    rig.redis.delete(keys.PRESENCE)
    rig.redis.config_set("min-replicas-to-write", 1)
    assert probes() == [1, 0]
    rig.fleet.server.kill()
    assert probes() == [2, 0]


@pytest.mark.heavy
def test_the_watchdog_ends_a_worker_that_is_stuck_and_none_that_waits_for_redis(rig):
    hung, sound = (
        rig.fleet.start("worker", "--agents", agent, *MODULES, "--watchdog", "4") for agent in ("clerk", "idle")
    )
    until(lambda: presence.is_present(rig.store, "idle"))
    rig.submit("tests.failures.steps:hog")
    until((rig.folder / "hogging").exists)
    rig.fleet.server.kill()
    assert hung.wait(60) == 1
    assert "in hog" in rig.fleet.log()
    with pytest.raises(TimeoutExpired):
        sound.wait(5)
