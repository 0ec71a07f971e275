"""A process that dies at any named crash point loses nothing and doubles nothing."""

from collections import Counter
from typing import get_args

import pytest

from orchestrator.store.crash_points import Point
from tests.harness import SLUG_CODE, honest
from workers.testing import call, finish, write

pytestmark = pytest.mark.heavy


@pytest.mark.parametrize("point", get_args(Point))
def test_a_death_in_this_gap_loses_nothing_and_doubles_nothing(local_project, model, tmp_path, point):
    trigger = tmp_path / point
    turns = [call("run", command="echo '# once' >> shop/prices.py"), write("shop/slug.py", SLUG_CODE), finish()]

    def coder(request):
        if len(model.requests_of("coder")) == 1:
            trigger.touch()
        return turns

    model.script(**honest(coder=coder))
    run = local_project.run(GREENLOOP_CRASH_AT=str(trigger), GREENLOOP_LEASE_SECONDS="2")
    assert run.statuses == ["done"], run.err
    assert not trigger.exists(), "The point was never reached."
    assert local_project.git("rev-list", "main..greenloop/tasks").split() == [run.only_task["commit"]]
    assert local_project.on_branch("shop/prices.py").count("# once") == 1
    asked = Counter((request.agent, request.turn) for request in model.requests)
    assert [turn for turn, count in asked.items() if count > 1] == [("coder", 0)] * (point == "reply-received")
    assert asked.total() == 6 + (point == "reply-received")
