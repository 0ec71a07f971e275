"""Moving a run and its tasks from one local engine to another."""

from random import Random

import pytest

from orchestrator.core.commands import Send
from orchestrator.core.decide import decide
from orchestrator.core.events import Assigned, LeaseLost
from orchestrator.core.proposals import AutonomyLevel
from tests.core.simulation import RUN, World

TASK = f"{RUN}-1"


@pytest.fixture
def world():
    world = World(Random(0), tasks=2, parallel=1, autonomy=AutonomyLevel.AUTONOMOUS, trouble=0, meddling=0)
    while TASK not in world.attempts:
        world.turn()
    return world


def test_a_run_passes_its_engine_to_the_tasks_in_flight_and_to_those_that_it_starts(world):
    event = Assigned(at=world.sessions[RUN].updated, engine="b")
    assert decide(world.sessions[RUN], event).commands == (Send(TASK, event),)
    world.apply(RUN, event)
    world.calm()
    assert [(each.engine, each.end) for each in world.sessions.values()] == [("b", "done")] * 3


def test_the_attempt_under_way_stops_after_its_turn_and_the_next_does_not(world):
    task = world.sessions[TASK]
    moved = decide(task, Assigned(at=task.updated, engine="b")).session
    assert (moved.token, moved.interrupted, moved.leaving) == (task.token, True, "")
    again = decide(moved, LeaseLost(at=task.updated, token=task.token)).session
    assert (again.at_work, again.interrupted, again.leaving) == (True, False, None)


def test_an_assignment_that_arrives_late_is_ignored(world):
    task = world.sessions[TASK]
    for at, engine in ((1, "a"), (3, "a"), (2, "b")):
        task = decide(task, Assigned(at=at, engine=engine)).session
    assert task.engine == "a"
