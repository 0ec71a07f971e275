"""Steps that are claimed or stored together, driven by hand so that each is at a known place."""

import threading

import pytest

from orchestrator.service.engine import Orchestrator
from orchestrator.store import keys, sessions
from orchestrator.store.environment import Environment
from orchestrator.store.ledger import Cap, Contended, Cost
from tests.failures.rig import NOTE
from tests.harness import until
from workers.runtime.celery.pool import Threads
from workers.runtime.runner import StepRunner
from workers.step.context import Machine
from workers.steps.function import load_functions

ROOM = {("clerk",): 10}


@pytest.fixture
def runner(rig):
    machine = Machine(Environment(home=rig.folder / "home"))
    machine.functions = load_functions(["tests.functions", "tests.failures.steps"])
    return StepRunner(rig.store, machine)


def apply_events(rig):
    Orchestrator(rig.store, Environment()).drain()


def dispatch(rig, *functions):
    ids = [rig.submit(function) for function in functions]
    apply_events(rig)
    return [(id, rig.client.session(id).token) for id in ids]


def endings(rig, dispatches):
    apply_events(rig)
    return [[event.ending for event in sessions.history(rig.store, id)[1:]] for id, _ in dispatches]


def kinds(rig, dispatches):
    return [[ending.kind for ending in each] for each in endings(rig, dispatches)]


def test_a_call_waits_for_the_reservation_of_one_that_was_claimed_with_it(rig, runner):
    dispatch(rig, NOTE, NOTE)
    first, second = runner.claim(ROOM)
    caps = [Cap(keys.ledger("shared"), "usd", usd=1)]
    first.reserve(Cost(600_000_000), caps)
    assert second.reserve(Cost(600_000_000), caps) == Contended()


def test_a_stopping_worker_stores_what_is_finished_and_hands_back_what_has_not_begun(rig, runner):
    finished, _ = dispatches = dispatch(rig, NOTE, NOTE)
    runner.claim(ROOM)
    with runner._writing:
        runner.run(*finished)
        runner.hand_back()
    assert kinds(rig, dispatches) == [["verdict"], ["snooze"]]


def test_a_result_that_redis_refuses_does_not_take_its_batch_with_it(rig, runner):
    dispatches = dispatch(rig, NOTE, NOTE, NOTE)
    runner.claim(ROOM)
    runner.claimed[dispatches[0]].put(b"A patch")
    rig.redis.set(keys.blobs(dispatches[0][0]), "No hash")
    with runner._writing:
        runner.run(*dispatches[0])
        runner.run(*dispatches[1])
    runner.run(*dispatches[2])
    assert (kinds(rig, dispatches), runner.held) == ([[], ["verdict"], ["verdict"]], set())


def test_a_function_that_exits_is_a_fault_with_its_reason_and_no_lost_worker(rig, runner):
    dispatches = dispatch(rig, "tests.failures.steps:leave")
    runner.claim(ROOM)
    runner.run(*dispatches[0])
    assert [ending.reason for ending in endings(rig, dispatches)[0]] == [
        "tests.failures.steps:leave called sys.exit. Return an outcome instead."
    ]


def test_a_result_that_cannot_be_stored_is_a_fault_and_no_lost_worker(rig, runner):
    dispatches = dispatch(rig, "tests.failures.steps:garble")
    runner.claim(ROOM)
    assert runner.run(*dispatches[0]) == "fault"
    assert "surrogates not allowed" in endings(rig, dispatches)[0][0].reason


def test_the_pool_fetches_on_while_every_task_that_it_has_is_slow():
    together, met, fetched = threading.Barrier(3), [], iter(range(3))

    def fetch():
        if next(fetched, None) is None:
            threading.Event().wait()
        pool.on_apply(together.wait, (), {}, met.append)

    pool = Threads(3)
    pool.feed_from(fetch)
    until(lambda: sorted(met) == [0, 1, 2], timeout=10)


def test_the_pool_begins_to_fetch_though_the_machine_refused_it_the_first_thread(monkeypatch):
    def start(thread):
        started.append(thread)
        if len(started) == 2:
            raise RuntimeError("can't start new thread")
        really_start(thread)

    started, really_start, fetching = [], threading.Thread.start, threading.Event()
    monkeypatch.setattr(threading.Thread, "start", start)
    Threads(1).feed_from(lambda: fetching.set() or threading.Event().wait())
    assert fetching.wait(10)


def test_the_pool_goes_on_after_the_machine_has_refused_it_a_thread(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    def fetch():
        if done:
            threading.Event().wait()
        monkeypatch.setattr(threading.Thread, "start", refuse)
        for number in "12":
            pool.on_apply(int, (number,), {}, done.append)

    pool, done = Threads(2), []
    pool.feed_from(fetch)
    until(lambda: done == [1, 2], timeout=10)
