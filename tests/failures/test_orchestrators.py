"""Orchestrators that race or are killed, and events that cannot be read."""

from orchestrator.core.decide import replay
from orchestrator.store import keys, sessions
from tests.failures.rig import GATE, NOTE
from tests.harness import until


def test_two_orchestrators_race_and_one_is_killed_and_each_event_counts_once(rig):
    trigger = rig.folder / "event-read"
    both = [rig.orchestrator(GREENLOOP_CRASH_AT=str(trigger)) for _ in range(2)]
    until(lambda: rig.fleet.log().count("The orchestrator is ready") == 2)
    ids = [rig.submit(*[NOTE] * 4, GATE) for _ in range(20)]
    rig.clerk(GREENLOOP_LEASE_SECONDS="60")
    rig.starts(20)
    trigger.touch()
    rig.open_gate()
    for id in ids:
        session = rig.done(id)
        assert session.data["seen"] == [f"step-{n}" for n in range(4)]
        assert rig.kinds(id) == ["started", *["step-completed"] * 5]
        assert replay(sessions.history(rig.store, id)).for_client() == session
    assert sorted(rig.results()) == sorted(ids)
    assert {orchestrator.poll() for orchestrator in both} == {None, -9}
    assert rig.redis.xlen(keys.EVENTS) == 0


def test_what_cannot_be_read_is_set_aside_with_the_reason_and_others_go_on(rig):
    damaged, unreadable = rig.submit(NOTE), rig.submit("tests.failures.steps:too_deep")
    rig.redis.hset(keys.session(damaged), "state", "{")
    rig.redis.rpop(keys.queue("clerk"))
    for fields in (
        {"session": damaged, "event": '{"kind":"paused"}'},
        {"session": b"\xff", "event": b"\xff"},
        {"a": 1},
    ):
        rig.redis.xadd(keys.EVENTS, fields)
    rig.orchestrator()
    rig.clerk()
    rig.done(rig.submit(NOTE))
    until(lambda: rig.client.session(unreadable).visit.faults)
    reasons = {entry[b"session"]: entry[b"reason"].decode() for _, entry in rig.redis.xrange(keys.SET_ASIDE)}
    assert len(reasons) == 4
    assert reasons[damaged.encode()] == "Refused: Its session cannot be read."
    assert "recursion limit" in reasons[unreadable.encode()]
    assert "Its result was set aside." in sessions.history(rig.store, unreadable)[1].ending.reason
