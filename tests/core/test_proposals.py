"""How the core decides on proposals, their answers and autonomy ceilings."""

from random import Random

import pytest

from orchestrator import AutonomyLevel, InputError, OrchestratorConfig, ProposalResponse, TriggerConfig
from orchestrator.core import events
from orchestrator.core.context.config import checked
from orchestrator.core.endings import Snooze
from orchestrator.core.proposals import OrchestratorProposal
from orchestrator.core.settings import read_settings
from tests.core.simulation import RUN, World

FIRST, SECOND, THIRD = (f"{RUN}-{n}" for n in (1, 2, 3))


def run_until(world, condition):
    while not condition():
        assert world.turn()


def deliver_all(world):
    while world.stream:
        world.deliver(world.stream[0])


@pytest.fixture
def world():
    """One slot. The first task has asked something in mid-step, and the second has its slot."""
    world = World(Random(0), tasks=4, parallel=1, autonomy=AutonomyLevel.COLLABORATIVE, trouble=0, meddling=0)
    run_until(world, lambda: FIRST in world.attempts)
    asking = Snooze(why="person", question=("call", OrchestratorProposal(reasoning="May I?")))
    world.apply(FIRST, events.StepCompleted(token=world.attempts.pop(FIRST), step="planner", ending=asking))
    run_until(world, lambda: SECOND in world.attempts)
    return world


def test_a_task_that_is_answered_waits_for_a_slot_and_gets_it_before_a_new_task(world):
    world.apply(FIRST, world.answer(world.sessions[FIRST], "approved"))
    world.apply(FIRST, events.Resumed())
    deliver_all(world)
    first = world.sessions[FIRST]
    assert (first.status, first.hold.kind, FIRST in world.attempts) == ("running", "slot", False)
    run_until(world, lambda: FIRST in world.attempts)
    assert (SECOND in world.attempts, world.sessions[FIRST].visit.answer.decision) == (False, "approved")


def test_a_config_reaches_the_tasks_in_flight_and_those_to_come(world):
    for config in (OrchestratorConfig(max_steps=3, profile="full"), OrchestratorConfig(profile="supervisor")):
        world.apply(RUN, events.Configured(curator=config.overrides()))
    world.stream.reverse()
    deliver_all(world)
    assert world.sessions[SECOND].interrupted
    paused = events.StepCompleted(token=world.attempts.pop(SECOND), step="planner", ending=Snooze(why="pause"))
    world.apply(SECOND, paused)
    assert (world.sessions[SECOND].interrupted, SECOND in world.attempts) == (False, True)
    run_until(world, lambda: THIRD in world.sessions)
    for id in (FIRST, SECOND, THIRD):
        assert (world.sessions[id].curator.max_steps, world.sessions[id].curator.profile) == (3, "supervisor")


def test_a_configs_ceiling_holds_for_every_proposal_even_one_that_is_open(world):
    run_until(world, lambda: world.sessions[SECOND].proposal)
    world.apply(SECOND, events.Configured(curator={"autonomy_ceiling": "manual"}))
    assert world.sessions[SECOND].proposal.level is world.sessions[SECOND].curator.level is AutonomyLevel.MANUAL


def test_a_paused_tasks_proposal_takes_a_configs_ceiling_and_is_acted_on_only_once_it_is_resumed(world):
    run_until(world, lambda: world.sessions[SECOND].proposal)
    asked = {"proposal": {"reasoning": "Fix it?", "level": "autonomous"}}
    world.sessions[SECOND] = world.sessions[SECOND].but(data=asked)
    world.apply(SECOND, events.Paused())
    for ceiling in ("manual", "autonomous"):
        world.apply(SECOND, events.Configured(curator={"autonomy_ceiling": ceiling}))
        assert world.sessions[SECOND].proposal.level == ceiling
    world.apply(SECOND, events.Resumed())
    assert world.sessions[SECOND].data["decided"]["by"] == "autonomy"


def test_a_config_for_what_has_ended_holds_after_a_retry_and_leaves_the_end_time(world):
    world.apply(RUN, events.Cancelled())
    deliver_all(world)
    ended = world.sessions[RUN].updated
    world.apply(RUN, events.Configured(curator={"profile": "full"}))
    assert (world.sessions[RUN].end, world.sessions[RUN].updated) == ("cancelled", ended)
    world.apply(FIRST, events.Retried(run=RUN))
    run_until(world, lambda: FIRST in world.attempts)
    deliver_all(world)
    assert world.sessions[FIRST].curator.profile == "full"


def test_a_config_sets_only_what_it_was_given():
    assert (OrchestratorConfig().max_steps, OrchestratorConfig(on_step=print).overrides()) == (10, {})
    assert OrchestratorConfig(max_steps=10, temperature=0.0).overrides() == {"max_steps": 10, "temperature": 0.0}
    assert OrchestratorConfig(triggers=TriggerConfig(on_compile=True)).overrides()["enabled"] is True


@pytest.mark.parametrize(
    ("make", "said"),
    [
        (lambda: TriggerConfig(on_commit_count=-1), "^TriggerConfig: on_commit_count: Input should be greater"),
        (lambda: TriggerConfig(on_comit_count=1), 'Did you mean "on_commit_count"'),
        (lambda: ProposalResponse(decision="yes"), "^ProposalResponse: decision"),
        (lambda: ProposalResponse(decision="modified", modified_action={"fix": "\ud800"}), "not Unicode"),
        (lambda: OrchestratorConfig(task_context="\udcff").overrides(), "not Unicode"),
        (lambda: checked({"max_steps": 3}), "not a dict"),
        (lambda: OrchestratorConfig(on_step="print").overrides(), "on_step must be a function"),
        (lambda: read_settings("curator.triggers.on_compile = 3"), r"^greenloop.toml: \[curator.triggers\] on_compile"),
    ],
)
def test_a_mistake_is_told_where_it_was_made(make, said):
    with pytest.raises(InputError, match=said):
        make()
