"""The merge queue, in the simulation: what is tested on what, and what follows when a task in it fails or leaves."""

import pytest

from orchestrator.core import events
from orchestrator.core.attempts import path
from tests.core.simulation import RUN, Queue


@pytest.fixture(params=range(10))
def queue(request):
    return Queue(request.param)


def test_all_are_tested_at_once_each_on_those_ahead_and_land_in_order(queue):
    a, b, c, d = queue.order
    queue.end_trials(d, c, b)
    assert queue.landed == []
    queue.end_trials(a)
    assert queue.landed == [a, b, c, d]
    assert queue.trials == [(d, [a, b, c]), (c, [a, b]), (b, [a]), (a, [])]
    assert queue.sessions[RUN].end == "done"


def test_those_behind_a_failure_start_again_without_it_before_it_reaches_the_front(queue):
    a, b, c, d = queue.order
    queue.spoil(b)
    queue.end_trials(c, b, d, c)
    assert queue.trials == [(c, [a, b]), (b, [a]), (d, [a, c]), (c, [a])]
    queue.end_trials(a)
    assert queue.landed == [a, c, d]
    queue.calm()
    assert (queue.landed, len(queue.trials)) == ([a, c, d, b], 6)
    after = {id: path(queue.sessions[id], queue.histories[id])[6:] for id in (b, c)}
    # It takes the route of a `green` that has failed.
    assert after == {b: ["land", "reviewer", "coder", "green", "reviewer", "land", "done"], c: ["land", "done"]}


def test_a_task_that_failed_only_for_the_one_ahead_is_not_sent_back(queue):
    a, b, c, d = queue.order
    queue.spoil(a)
    queue.end_trials(b, a, b, c, d)
    assert queue.landed == [b, c, d]
    assert path(queue.sessions[b], queue.histories[b])[-3:] == ["reviewer", "land", "done"]
    assert queue.sessions[b].counters == {}


@pytest.mark.parametrize("event", [events.Cancelled(), events.Paused()], ids=["cancelled", "paused"])
def test_nobody_waits_for_a_task_that_a_person_has_stopped(queue, event):
    a, b, c, d = queue.order
    queue.apply(a, event)
    queue.settle()
    queue.end_trials(b, c, d)
    assert (queue.landed, queue.trials) == ([b, c, d], [(b, []), (c, [b]), (d, [b, c])])


def test_pausing_the_run_loses_no_trial(queue):
    queue.apply(RUN, events.Paused())
    queue.settle()
    for id in queue.order:
        task = queue.sessions[id]
        queue.apply(id, events.StepCompleted(token=queue.attempts.pop(id), step="land", ending=queue.verify(task)))
    queue.settle()
    assert queue.landed == []
    queue.calm()
    assert (queue.landed, len(queue.trials)) == (queue.order, 4)


def test_a_commit_of_the_users_has_every_task_tested_again_at_once(queue):
    a, b, c, d = queue.order
    queue.log.append("user")
    queue.end_trials(b, a)
    assert (queue.landed, sorted(queue.attempts)) == ([], sorted(queue.order))
    queue.end_trials(d, c, b, a)
    assert (queue.landed, len(queue.trials)) == ([a, b, c, d], 6)
