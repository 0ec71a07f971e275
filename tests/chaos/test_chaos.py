"""A short chaos run loses and doubles nothing, and fails if the fencing token is not checked."""

import pytest

from tests.chaos.run import chaos

pytestmark = pytest.mark.heavy


def test_under_chaos_nothing_is_lost_doubled_or_paid_for_twice(tmp_path):
    tally = chaos(tmp_path, jobs=60, tdd_jobs=1, faults=24, seed=1, queued_tasks=3)
    assert tally.sound, tally
    assert tally.steps_interrupted
    assert tally.trials_failed


def test_without_the_token_check_the_chaos_run_fails(tmp_path):
    only = ["messages doubled", "messages doubled", "worker frozen"]
    tally = chaos(tmp_path, 40, 0, faults=6, seed=1, modules=["tests.chaos.unfenced"], only=only, patience=10)
    assert tally.effects_doubled
    assert not tally.sound
