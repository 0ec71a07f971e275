"""A run knows whether a person paused it, or only the end of its command."""

import pytest

from orchestrator.core.decide import decide
from orchestrator.core.events import Paused, Resumed, Started
from orchestrator.core.session import RunOptions, Spec
from orchestrator.workflows import built_in


@pytest.mark.parametrize(
    ("events", "command_ended"),
    [
        ([Paused(command_ended=True)], True),
        ([Paused(command_ended=True), Paused()], False),
        ([Paused(), Paused(command_ended=True)], False),
        ([Paused(), Resumed(), Paused(command_ended=True)], True),
    ],
)
def test_a_persons_pause_outranks_the_end_of_a_command(events, command_ended):
    started = Started(spec=Spec(id="a", workflow=built_in("run")), orders=RunOptions(workflow=built_in("tdd")))
    run = decide(None, started).session
    for event in events:
        run = decide(run, event).session
    assert (run.paused, run.command_ended) == (True, command_ended)
