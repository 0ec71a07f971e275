"""Workers that are killed or lose their lease: the step goes on elsewhere, and a late attempt changes nothing."""

import signal
import socket
import threading

import psutil
import pytest

from orchestrator.core.endings import Verdict
from orchestrator.store import attempt as attempts
from orchestrator.store import keys, presence, sessions, timers
from orchestrator.store.attempt import Superseded
from orchestrator.store.celery_message import step_message
from orchestrator.store.claims import Claims
from orchestrator.store.ledger import Cap, Cost
from tests.failures.rig import GATE, NOTE
from tests.failures.steps import lines
from tests.harness import SANDBOX, SLUG_CODE, honest, until
from workers.testing import Reply, by_task, call, finish, hang, write


def sleepers(worker):
    found = []
    for child in psutil.Process(worker.pid).children(recursive=True):
        try:
            found += [child] if child.name() == "sleep" else []
        except psutil.NoSuchProcess:
            continue
    return found


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.heavy
def test_a_killed_workers_step_goes_on_elsewhere_with_its_workspace_and_leaves_no_process(rig, model):
    signals = rig.folder / "signals"
    signals.mkdir()
    rig.fleet.env["GREENLOOP_ALLOWED_READS"] = str(signals)
    project = rig.project()
    project.configure(f'[sandbox]\nbackend = "{SANDBOX}"\nread = ["{signals}"]')
    command = f"cat shop/slug.py; [ -e {signals}/second ] || sleep 600"
    model.script(**honest(coder=[write("shop/slug.py", SLUG_CODE), call("run", command=command), finish()]))
    rig.orchestrator()
    first = rig.worker()
    run, task = rig.task(project)
    (sleeper,) = until(lambda: sleepers(first), timeout=90)
    (signals / "second").touch()
    first.kill()
    until(lambda: has_ended(sleeper))
    rig.worker(GREENLOOP_HOME=str(rig.folder / "another-machine"))
    rig.done(run)
    assert "lease-lost" in rig.kinds(task)
    assert [request.turn for request in model.requests_of("coder")] == [0, 1, 2]
    assert SLUG_CODE in model.requests_of("coder")[2].results[0]
    assert len(project.landed()) == 1


def test_a_worker_that_wakes_after_its_lease_changes_nothing(rig):
    rig.orchestrator()
    frozen = rig.clerk()
    id = rig.submit(GATE, NOTE)
    rig.starts(1)
    frozen.send_signal(signal.SIGSTOP)
    other = rig.clerk()
    assert rig.starts(2) == [frozen.pid, other.pid]
    # The one that woke finishes first, while the step is the other's.
    other.send_signal(signal.SIGSTOP)
    rig.redis.zadd(keys.LEASES, {id: rig.store.now() + 600})
    claim = rig.redis.hget(keys.session(id), "claim")
    rig.open_gate()
    frozen.send_signal(signal.SIGCONT)
    until((rig.folder / f"ended-{frozen.pid}").exists)
    frozen.terminate()
    frozen.wait()
    assert rig.redis.hget(keys.session(id), "claim") == claim
    other.send_signal(signal.SIGCONT)
    assert rig.done(id).data["by"] == [other.pid]


def test_an_attempt_that_has_lost_its_lease_can_neither_journal_nor_spend_nor_complete(rig):
    id = rig.submit(NOTE)
    (attempt,) = Claims(rig.store, 30).take({("clerk",): 1})
    attempt.put(b"a patch")
    timers.sweep(rig.store, lapsed_by=float("inf"))
    before = {key: rig.redis.dump(key) for key in rig.redis.keys("*")}
    with pytest.raises(Superseded):
        attempt.write_journal({"kind": "user"}, draft=b"a draft")
    with pytest.raises(Superseded):
        attempt.reserve(Cost(1, 1), [Cap(keys.ledger(id), "usd", 20)])
    attempts.complete(rig.store, [attempt.completion(Verdict(outcome="success"))])
    attempts.renew(rig.store, [attempt], 30)
    assert attempt.stop.is_set()
    assert {key: rig.redis.dump(key) for key in rig.redis.keys("*")} == before


def test_an_attempt_stops_when_redis_has_lost_the_end_of_its_journal(rig):
    id = rig.submit(NOTE)
    (attempt,) = Claims(rig.store, 30).take({("clerk",): 1})
    for kind in ("start", "reply"):
        attempt.write_journal({"kind": kind})
    rig.redis.rpop(keys.journal(id))
    with pytest.raises(Superseded):
        attempt.write_journal({"kind": "result"})


@pytest.mark.heavy
def test_a_lost_message_is_sent_again_a_waiting_one_is_not_and_a_second_copy_does_nothing(rig):
    lost, waiting, queue = rig.submit(GATE), rig.submit(GATE), keys.queue("clerk")
    rig.redis.rpop(queue)
    rig.orchestrator()
    until(lambda: rig.redis.llen(queue) == 2)
    for _ in range(3):
        round = rig.redis.zscore(keys.PRESENCE, presence.ORCHESTRATOR)
        until(lambda last=round: rig.redis.zscore(keys.PRESENCE, presence.ORCHESTRATOR) > last)
    assert (rig.redis.llen(queue), rig.redis.hget(keys.PUBLISHED, "clerk")) == (2, b"3")
    rig.redis.rpush(queue, step_message(lost, rig.client.session(lost).token, "clerk", "step-0"))
    rig.clerk()
    rig.starts(2)
    rig.open_gate()
    assert [len(rig.done(id).data["by"]) for id in (lost, waiting)] == [1, 1]
    assert len(rig.starts()) == 2


@pytest.mark.heavy
def test_a_step_that_kills_every_worker_is_set_aside_and_its_neighbour_is_not(rig):
    lease = {"GREENLOOP_LEASE_SECONDS": "0.6"}
    rig.orchestrator(**lease)
    neighbour, poison = rig.submit(GATE), rig.submit("tests.failures.steps:poison")
    worker = rig.clerk(**lease)

    def set_aside():
        nonlocal worker
        if worker.poll() is not None:
            worker = rig.clerk(**lease)
        # The back-off is not what is tried here.
        rig.redis.zadd(keys.ALARMS, {poison: 0}, xx=True)
        rig.redis.zadd(keys.ALARMS, {neighbour: 0}, xx=True)
        history = sessions.history(rig.store, poison)
        if any(getattr(event, "ending", None) for event in history) or rig.client.session(poison).status == "failed":
            rig.open_gate()
        return rig.client.session(poison).status == "failed"

    until(set_aside, timeout=120)
    assert rig.client.session(poison).hold.reason == "The step step-0 failed 6 times. Its worker was lost."
    assert 3 < len(lines(rig.folder / "kills")) <= 6
    rig.done(neighbour)


def test_on_sigterm_a_worker_keeps_the_reply_in_hand_and_gives_the_step_back(rig, model):
    reply = threading.Event()
    model.script(**honest(planner=[hang(reply, call("list_files", pattern="*")), hang()]))
    rig.orchestrator()
    worker = rig.worker(GREENLOOP_LEASE_SECONDS="600")
    _, task = rig.task(rig.project())
    model.wait_for("planner", timeout=90)
    worker.terminate()
    until(lambda: "hands its steps back" in rig.fleet.log())
    reply.set()
    assert worker.wait(20) == 0
    until(lambda: rig.redis.llen(keys.queue("planner")))
    assert [entry["kind"] for entry in sessions.journal(rig.store, task)] == ["start", "reply", "result"]
    assert (len(model.requests), rig.client.session(task).visit.faults) == (1, 0)


@pytest.mark.heavy
def test_status_and_run_say_when_no_worker_serves_a_queue(rig):
    rig.orchestrator()
    project = rig.project()
    run = project.start("run")
    said = "No worker serves git. Start one: greenloop worker --agents git"
    assert said in run.stderr.readline()
    assert said in project.greenloop("status").err
    project.close()


def test_cancel_ends_the_model_call_and_the_subprocesses(fleet, client, project, model):
    dropped = threading.Event()

    def until_dropped(wait):
        try:
            wait(threading.Event())
        finally:
            dropped.set()

    test_maker = by_task({"call": Reply(later=until_dropped), "": call("run", command="sleep 600")})
    model.script(**honest(test_maker=test_maker))
    runs = [client.submit(repo=str(project.root), input={"task": task}) for task in ("A call", "A command")]
    model.wait_for("test-maker", count=2, timeout=90)
    (sleeper,) = until(lambda: sleepers(fleet.processes[2]))
    for run in runs:
        client.cancel(run)
    until(lambda: dropped.is_set() and has_ended(sleeper))
    assert [client.wait(f"{run}-1").status for run in runs] == ["cancelled"] * 2


def test_cancel_ends_a_git_command_that_waits_for_a_server(client):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        run = client.submit(repo=f"git://127.0.0.1:{server.getsockname()[1]}/shop", input={"task": "Add slugify"})
        with server.accept()[0] as git:
            git.settimeout(30)
            client.cancel(run)
            # It reads until git has hung up.
            assert b"git-upload-pack" in git.makefile("rb").read()
