"""Seeded simulations of the core: every session ends, only proven work lands, and a history replays to its state."""

from random import Random
from typing import get_args

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from orchestrator.core import events
from orchestrator.core.decide import replay
from orchestrator.core.endings import Snooze
from orchestrator.core.proposals import AutonomyLevel
from orchestrator.store import records
from tests.core.simulation import RUN, Queue, World

SEEDS = (Phase.generate,)
"""A smaller seed is no simpler, so there is nothing to shrink."""


def simulate(seed):
    random = Random(seed)
    world = World(
        random,
        tasks=random.randint(1, 4),
        parallel=random.randint(1, 3),
        autonomy=random.choice(list(AutonomyLevel)),
        trouble=random.choice([0.05, 0.2, 0.5]),
        meddling=random.choice([0, 0.03, 0.1, 0.3]),
    )
    if seed % 4 == 0:
        # Left to chance, few tasks would meet in the merge queue.
        queue = Queue(seed)
        queue.trouble, queue.meddling = world.trouble, world.meddling
        for id in random.sample(queue.order, random.randint(0, 3)):
            queue.spoil(id)
        world = queue
    world.storm(random.randint(20, 400))
    world.calm()
    assert all(session.end for session in world.sessions.values()), world.standing()
    landed = [commit for commit in world.commits if commit["session"]]
    finished = [commit["text"] for commit in world.commits if commit["mark"] in ("done", "split")]
    assert len(finished) == len(set(finished)), "A task landed twice."
    for commit in landed:
        assert world.sessions[commit["session"]].end == "done" or commit["session"] in world.given_up
    if world.sessions[RUN].end == "done":
        assert set(world.list.values()) == {"done"}
    return world


@settings(max_examples=300, phases=SEEDS)
@given(st.integers(0, 2**32))
def test_every_session_ends_within_its_limits_and_only_evidence_lands(seed):
    simulate(seed)


@settings(max_examples=30, phases=SEEDS)
@given(st.integers(0, 2**32))
def test_replaying_the_stored_history_gives_the_state(seed):
    world = simulate(seed)
    for id, history in world.histories.items():
        stored = [records.load_event(event.model_dump_json().encode()) for event in history]
        assert replay(stored).model_dump(mode="json") == world.sessions[id].model_dump(mode="json")


def test_the_simulation_meets_every_event_and_every_end():
    worlds = [simulate(seed) for seed in range(80)]
    kinds = {event.model_fields["kind"].default for event in get_args(get_args(events.Event)[0])}
    assert {kind for world in worlds for kind in world.seen} == kinds
    sessions = [session for world in worlds for session in world.sessions.values()]
    assert any(session.end == "done" and "commit" in session.data for session in sessions), "None was taken over."
    assert sum(world.curated for world in worlds), "No interposed call was ever run."
    for ends in ({world.sessions[RUN].end for world in worlds}, {s.end for w in worlds for s in w.sessions.values()}):
        assert ends == {"done", "stuck", "cancelled"}


@pytest.mark.parametrize("cancelled", [RUN, f"{RUN}-1"])
def test_a_cancel_waits_to_learn_how_a_move_that_was_handed_back_went(cancelled):
    world = World(Random(0), tasks=1, parallel=1, autonomy=AutonomyLevel.AUTONOMOUS, trouble=0, meddling=0)
    while not (RUN in world.attempts and world.sessions[RUN].visit.step == "move"):
        world.turn()
    world.move(world.sessions[RUN])
    world.apply(cancelled, events.Cancelled())
    world.apply(RUN, events.StepCompleted(token=world.attempts.pop(RUN), step="move", ending=Snooze(why="shutdown")))
    world.calm()
    assert world.sessions[f"{RUN}-1"].end == "done"
