"""How workers claim steps, with shared slots, lost replies and expired leases."""

import time
from concurrent.futures import ThreadPoolExecutor

import redis

from orchestrator.store import keys, timers
from orchestrator.store.claims import Claims
from orchestrator.store.connection import DedicatedStore
from tests.failures.rig import NOTE
from tests.harness import until
from workers.runtime.capacity import Capacity

CLERK = ("clerk",)


def submit_to(rig, agent):
    file = rig.folder / f"{agent}.toml"
    file.write_text(f'name = "w"\nstart = "s"\n[steps.s]\nagent = "{agent}"\nfunction = "{NOTE}"\non.success = "done"')
    return rig.client.submit(workflow=str(file))


def ids(attempts):
    return [attempt.session.id for attempt in attempts]


def after_each_reply(monkeypatch, happens):
    whole = DedicatedStore.script_after

    def script_after(*arguments):
        reply = whole(*arguments)
        happens()
        return reply

    monkeypatch.setattr(DedicatedStore, "script_after", script_after)


def warm_claims(rig, lease):
    """Redis knows the script."""
    claims = Claims(rig.store, lease)
    claims.interrupt()
    assert claims.take({CLERK: 1}) == []
    return claims


def test_agents_that_share_slots_get_no_more_than_those_and_the_rest_rings_for_another_worker(rig):
    clerks, scribes, typists = ([submit_to(rig, agent) for _ in range(3)] for agent in ("clerk", "scribe", "typist"))
    taken = Claims(rig.store, 30).take({("clerk", "scribe"): 4, ("typist",): 2})
    assert ids(taken) == [*clerks, scribes[0], *typists[:2]]
    assert sorted(rig.redis.keys(keys.bell("*"))) == [keys.bell("scribe").encode(), keys.bell("typist").encode()]


def test_a_waiting_worker_holds_the_step_as_soon_as_the_commit_that_publishes_it_returns(rig):
    claims = warm_claims(rig, 30)
    with ThreadPoolExecutor() as threads:
        taken = threads.submit(lambda: until(lambda: claims.take({CLERK: 1})))
        until(lambda: rig.redis.info("clients")["blocked_clients"])
        id = rig.submit(NOTE)
        assert rig.redis.hget(keys.session(id), "claim").decode() == taken.result()[0].claim


def test_a_claim_whose_reply_is_lost_is_found_again_and_takes_no_more_than_its_room(rig, monkeypatch):
    def lose():
        raise redis.ConnectionError

    claims = warm_claims(rig, 30)
    first, _ = rig.submit(NOTE), rig.submit(NOTE)
    after_each_reply(monkeypatch, lose)
    assert ids(claims.take({CLERK: 1})) == [first]
    assert rig.redis.llen(keys.queue("clerk")) == 1


def test_a_worker_that_was_frozen_past_its_lease_does_not_start_what_it_had_claimed(rig, monkeypatch):
    def freeze():
        assert timers.sweep(rig.store, lapsed_by=float("inf")) and rig.redis.xlen(keys.EVENTS) == 1
        later = time.time() + 30
        monkeypatch.setattr(time, "time", lambda: later)

    claims = warm_claims(rig, 30)
    rig.submit(NOTE)
    after_each_reply(monkeypatch, freeze)
    assert claims.take({CLERK: 1}) == []


def test_a_full_redis_gives_out_no_step(rig):
    claims, id = warm_claims(rig, 30), rig.submit(NOTE)
    rig.redis.config_set("maxmemory", 1)
    with ThreadPoolExecutor() as threads:
        taken = threads.submit(claims.take, {("nobody",): 1, CLERK: 1})
        until(lambda: taken.done() or rig.redis.info("errorstats").get("errorstat_OOM"))
        waiting = rig.redis.llen(keys.queue("clerk"))
        rig.redis.config_set("maxmemory", 0)
        assert (waiting, ids(taken.result())) == (1, [id])


def test_agents_that_share_a_slot_take_turns_and_are_asked_for_again_once_it_is_free():
    capacity, woken, served = Capacity(1, 0), [], []
    capacity.wake = lambda: woken.append(served[-1])
    agents = ["tester", "a", "b", "git"]
    for _ in range(4):
        served += [sharing[0] for sharing in capacity.offer(agents) if "a" in sharing]
        capacity.take(served[-1])
        assert capacity.offer(agents) == {("git",): 4}
        capacity.release(served[-1])
    assert served == woken == ["a", "b", "a", "b"]
