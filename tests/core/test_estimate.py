"""The estimate of a run, from earlier tasks."""

import math
import random

import pytest

from orchestrator.core.errors import InputError
from orchestrator.core.estimate import PastTask, estimate
from orchestrator.runs.request import seconds_in


def past(*costs, **fields):
    return [PastTask(session=str(n), usd=usd, **{"seconds": 60} | fields) for n, usd in enumerate(costs)]


def middle(bounds):
    return pytest.approx(math.sqrt(bounds[0] * bounds[1]), rel=0.01)


def test_with_no_history_it_says_so_and_makes_up_no_figure():
    found = estimate([], 3, 20, suite_seconds=4.2)
    assert (found.usd, found.seconds, found.warning) == (None, None, None)
    assert "no history" in found.text
    assert "The suite takes 5s" in found.text


@pytest.mark.parametrize(("earlier", "tasks"), [(3, 1), (3, 30), (40, 1), (40, 30)])
def test_the_range_holds_about_four_runs_in_five(earlier, tasks):
    draw, held = random.Random(1).lognormvariate, 0
    for _ in range(200):
        low, high = estimate(past(*(draw(0, 0.6) for _ in range(earlier))), tasks, 20).usd
        held += low <= sum(draw(0, 0.6) for _ in range(tasks)) <= high
    assert 140 <= held <= 185


def test_the_budget_is_warned_of_only_where_it_may_fall_short():
    warnings = [estimate(past(1, 1, 1), 10, left).warning for left in (4, 11, 20)]
    assert "unlikely to reach the end: $4.00 pays for about 4 of 10 tasks" in warnings[0]
    assert "may not reach" in warnings[1]
    assert warnings[2] is None


def test_splitting_a_grown_suite_and_the_model_count():
    assert middle(estimate(past(1, boxes=-1) + past(1, 1), 2, 20).usd) == 6
    assert middle(estimate(past(1, suite_seconds=10), 1, 20, suite_seconds=20).seconds) == 70
    both = past(1, method="small") + past(9, method="large")
    assert middle(estimate(both, 1, 20, "large").usd) == 9
    assert "with other models" in estimate(both, 1, 20, "new").text
    assert "may cost many times more" in estimate(both, 1, 20, "tdd dearer").warning


def test_a_time_limit_needs_its_units():
    assert [*map(seconds_in, ["5h", "1h30m", "0.5D", "90s"])] == [18_000, 5400, 43_200, 90]
    for wrong in ("5", "", "-1h", "5 hours", "h"):
        with pytest.raises(InputError, match="such as 5h"):
            seconds_in(wrong)
