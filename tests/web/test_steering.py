"""An action on one task leaves the work alone that a person has stopped."""

import pytest

from orchestrator.client.steering import Steering
from tests.harness import LIST, any_task, until
from workers.testing import hang

pytestmark = pytest.mark.heavy


def test_a_new_cap_and_a_retry_start_nothing_else_that_was_cancelled_or_paused(project, model, client):
    usual, steering = any_task(), Steering(client)
    model.script(**usual | {"planner": hang()})
    project.write({LIST: "- [ ] Add alpha\n- [ ] Add beta\n- [ ] Add gamma\n"})
    run = project.greenloop("run", "--detach", "--parallel", "3").out.strip()
    until(lambda: len(model.requests) == 3, 120)
    client.cancel(f"{run}-1")
    client.pause(f"{run}-2")
    until(lambda: client.session(run).board.flights[f"{run}-1"].status == "cancelled")
    steering.resume(run, {"usd": 30.0})
    until(lambda: client.session(f"{run}-2").context.settings.budget.usd == 30 and not client.session(run).visit, 120)
    assert (client.session(run).board.started, client.session(f"{run}-2").paused) == (3, True)

    client.cancel(run)
    until(lambda: client.session(f"{run}-3").end)
    model.script(planner=usual["planner"])
    assert "The rest of its run stays cancelled" in steering.retry(f"{run}-3", "").message
    client.wait(run, 120)
    assert project.on_branch() == "- [ ] Add alpha\n- [ ] Add beta\n- [x] Add gamma\n"
