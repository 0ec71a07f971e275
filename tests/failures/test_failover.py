"""Every process goes on after Redis fails over to a replica."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from orchestrator import Client, InputError
from orchestrator.core.endings import Verdict
from orchestrator.store import keys, presence
from orchestrator.store.attempt import complete
from orchestrator.store.claims import Claims
from orchestrator.store.connection import DedicatedStore, Store
from tests.failures.failover import Pair
from tests.failures.rig import GATE, NOTE, Rig
from tests.fleet.test_flower import ask, start, steps
from tests.harness import until


@pytest.fixture
def pair(own_fleet):
    return Pair(own_fleet)


@pytest.fixture
def rig(pair, tmp_path):
    rig = Rig(pair.fleet, tmp_path)
    yield rig
    rig.client.close()


def subscribers(server):
    return len(server.redis.client_list("pubsub"))


@pytest.mark.parametrize("old_follows", [True, pytest.param(False, marks=pytest.mark.heavy)])
def test_every_process_goes_on_with_the_new_primary(rig, pair, old_follows):
    parts = [rig.orchestrator(GREENLOOP_LEASE_SECONDS="30"), rig.clerk(GREENLOOP_LEASE_SECONDS="30")]
    held = rig.submit(GATE, NOTE)
    rig.starts(1)
    until(lambda: subscribers(pair.primary))
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(rig.client.wait, held, timeout=60)
        pair.fail_over(old_follows)
        rig.open_gate()
        assert waiting.result().status == "done"
    pair.primary.redis.xadd(keys.INTAKE, {"job": json.dumps({"workflow_toml": Path(rig.workflow(NOTE)).read_text()})})
    until(lambda: len(rig.results()) == 2)
    # Celery's own connection, on which Flower's buttons reach the worker.
    until(lambda: (subscribers(pair.primary), subscribers(pair.replica)) == (1, 0))
    assert (len(rig.starts()), [part.poll() for part in parts]) == (1, [None, None])


def test_a_client_that_only_reads_leaves_a_stale_primary(pair, monkeypatch):
    monkeypatch.setattr("orchestrator.store.connection.CONNECTION_SECONDS", 0)
    with closing(Store(pair.fleet.url)) as store:
        assert not presence.is_present(store, "coder")
        pair.fail_over(old_follows=False)
        pair.primary.redis.zadd(keys.PRESENCE, {"coder": "+inf"})
        assert presence.is_present(store, "coder")


def test_a_result_is_not_lost_to_a_stale_primary_that_never_saw_its_claim(rig, pair):
    line = DedicatedStore(rig.store)
    line.ask(("PING",))
    pair.fail_over(old_follows=False)
    with Client(f"unix://{pair.primary.socket}") as client:
        client.submit(workflow=rig.workflow(NOTE))
        (attempt,) = Claims(client.store, 30).take({("clerk",): 1})
    complete(line, [attempt.completion(Verdict(outcome="success"))])
    assert pair.primary.redis.xlen(keys.EVENTS) == 1


def test_a_client_that_was_idle_meets_no_error(rig, pair):
    before = rig.submit(NOTE)
    pair.fail_over()
    after = rig.submit(NOTE)
    assert set(pair.primary.redis.hkeys(keys.SUMMARIES)) == {before.encode(), after.encode()}


def test_a_replica_is_refused_by_name(pair):
    with pytest.raises(InputError, match="is a replica, and greenloop needs the primary"):
        Client(f"unix://{pair.replica.socket}")


@pytest.mark.heavy
def test_flower_hears_and_reaches_workers_through_the_new_primary(rig, pair):
    with closing(rig.project()) as project:
        _, page = start(project, "flower")
        rig.orchestrator()
        rig.clerk()
        until(lambda: subscribers(pair.primary) == 2)
        until(lambda: "greenloop.clerk" in ask(f"{page}/api/workers?refresh=1")[1])
        pair.fail_over(old_follows=False)
        until(lambda: (subscribers(pair.primary), subscribers(pair.replica)) == (2, 0))
        rig.done(id := rig.submit(NOTE))
        until(lambda: id in str(steps(page)))
        rig.worker("--agents", "late")
        until(lambda: "greenloop.late" in ask(f"{page}/api/workers?refresh=1")[1])
