"""Redis restarts, pauses, refuses writes or holds malformed messages."""

import json
import signal
import time
from base64 import b64decode

import pytest
from celery import Celery

from orchestrator.store import keys
from orchestrator.store.celery_message import STEP_TASK, celery_settings, step_message
from tests.failures.rig import GATE, NOTE
from tests.harness import until


def test_workers_and_orchestrators_go_on_through_restarts_of_redis(rig):
    parts = [rig.orchestrator(), rig.clerk(GREENLOOP_LEASE_SECONDS="60")]
    held = rig.submit(GATE, NOTE)
    rig.starts(1)
    rig.restart_redis()
    rig.done(rig.submit(NOTE))
    rig.fleet.server.kill()
    rig.open_gate()
    until((rig.folder / f"ended-{parts[1].pid}").exists)
    rig.restart_redis()
    rig.done(held)
    assert (len(rig.starts()), [part.poll() for part in parts]) == (1, [None, None])


def test_a_pause_of_redis_that_outlasts_the_leases_loses_none(rig):
    lease = {"GREENLOOP_LEASE_SECONDS": "3"}
    rig.orchestrator(**lease)
    rig.clerk(**lease)
    id = rig.submit(GATE)
    rig.starts(1)
    until(lambda: rig.redis.zscore(keys.PRESENCE, "orchestrator"))
    rig.fleet.server.send_signal(signal.SIGSTOP)
    time.sleep(3.2)
    rig.fleet.server.send_signal(signal.SIGCONT)
    rig.done(rig.submit(NOTE))
    rig.open_gate()
    rig.done(id)
    assert rig.kinds(id) == ["started", "step-completed"]


@pytest.mark.parametrize(("setting", "error"), [("maxmemory", "OOM"), ("min-replicas-to-write", "NOREPLICAS")])
def test_a_finished_steps_result_is_held_while_redis_takes_no_writes(rig, setting, error):
    parts = [rig.orchestrator(), rig.clerk(GREENLOOP_LEASE_SECONDS="60")]
    id = rig.submit(GATE, NOTE)
    rig.starts(1)
    until(lambda: rig.redis.zscore(keys.PRESENCE, "orchestrator"))
    rig.redis.config_set(setting, 1)
    rig.open_gate()
    until((rig.folder / f"ended-{parts[1].pid}").exists)
    rig.redis.config_resetstat()
    until(lambda: rig.redis.info("errorstats").get(f"errorstat_{error}", {}).get("count", 0) > 8)
    assert rig.kinds(id) == ["started"]
    rig.redis.config_set(setting, 0)
    rig.done(id)
    assert (len(rig.starts()), [part.poll() for part in parts]) == (1, [None, None])


def test_malformed_messages_neither_kill_a_worker_nor_block_its_queue(rig):
    sound = json.loads(step_message("nobody", "1", "clerk", "step"))
    malformed = [
        b"\xff",
        b"[]",
        b"{}",
        b"[" * 5000,
        json.dumps(sound | {"body": {"a": 1}}),
        json.dumps(sound | {"headers": {}}),
        json.dumps(sound | {"headers": sound["headers"] | {"timelimit": 5, "eta": "never"}}),
        json.dumps({name: value for name, value in sound.items() if name != "properties"}),
        step_message("nobody:history", "1", "clerk", "step"),
        step_message("nobody", "1", "git", "step"),
    ]
    rig.redis.lpush(keys.queue("clerk"), *malformed)
    id = rig.submit(NOTE)
    rig.orchestrator()
    worker = rig.clerk("--concurrency", "1")
    until(lambda: worker.poll() is not None or rig.client.session(id).end)
    assert (worker.poll(), rig.redis.llen(keys.queue("clerk"))) == (None, 0)
    assert rig.fleet.log().count("Messages that are not steps were dropped") == 6


def test_the_envelope_is_what_send_task_writes(rig):
    ours, queue = json.loads(step_message("abc", "1-f", "coder", "code")), keys.queue("coder")
    with Celery(config_source=celery_settings(rig.fleet.url), set_as_current=False) as app:
        options = {"task_id": "abc@1-f", "root_id": "abc", "shadow": "coder: code", "ignore_result": True}
        app.send_task(STEP_TASK, ["abc", "1-f", "coder"], queue=queue, **options)
    theirs = json.loads(rig.redis.rpop(queue))
    assert json.loads(b64decode(ours.pop("body"))) == json.loads(b64decode(theirs.pop("body")))
    for part, optional in (("headers", {"origin", "timelimit"}), ("properties", {"reply_to", "delivery_tag"})):
        mine, celerys = ours.pop(part), theirs.pop(part)
        wanted = {name: value for name, value in celerys.items() if value or name in mine}
        assert {name: mine[name] for name in mine.keys() - optional} == {
            name: wanted[name] for name in wanted.keys() - optional
        }
    assert ours == theirs
