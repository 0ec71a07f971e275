"""A card names the cap that really binds, and offers a new one only within the worker's limit."""

import pytest

from orchestrator.core.endings import Shortfall
from orchestrator.core.session import Hold, RunOptions, RunState, Session, Spec
from orchestrator.core.settings import Budget, Settings
from orchestrator.store.environment import Environment
from orchestrator.views.budgets import binding_cap
from orchestrator.workflows import built_in


def run_with(usd=1.0, **caps):
    options = RunOptions(workflow=built_in("tdd"), settings=Settings(budget=Budget(usd=usd))).with_caps(caps)
    return Session(spec=Spec(id="a", workflow=built_in("run")), board=RunState(orders=options, unprepared=False))


def held(setting="usd", cap=1.0, needed=1.234, most=None):
    hold = Hold(kind="budget", reason="", shortfall=Shortfall(setting=setting, cap=cap, needed=needed, most=most))
    return Session(spec=Spec(id="a-1", workflow=built_in("tdd")), hold=hold)


@pytest.mark.parametrize(
    ("task", "run", "worker", "words", "offered"),
    [
        (held(), run_with(), None, "$1.00 ([budget] usd in greenloop.toml). It needs at least $1.24.", 2),
        (held(most=1.5), run_with(), None, "([budget] usd in greenloop.toml)", 1.5),
        (held(most=1.1), run_with(), None, "The worker allows at most $1.10 (GREENLOOP_MAX_USD)", None),
        (held("task_usd"), run_with(task_usd=1), None, "for each task, which is $1.00 (given for this run)", 2),
        (held(most=1), run_with(), None, "the worker's own limit, which is $1.00 (GREENLOOP_MAX_USD)", None),
        # Only the worker that prepared the run has a limit.
        (held(), run_with(20), None, "the worker's own limit", None),
        # The command that has ended had a limit, and `serve` has a higher one.
        (held(most=1), run_with(20), Environment(max_usd=1.75), "It needs at least $1.24.", 1.75),
        (held("tokens", 1000, 2500), run_with(tokens=1000), None, "1,000 tokens (given for this run)", 2500),
        (held("daily_usd"), run_with(), None, "The daily cap of $1.00 is reached: GREENLOOP_DAILY_USD", None),
    ],
)
def test_the_cap_is_named_with_its_source(task, run, worker, words, offered):
    cap = binding_cap(task, run, worker)
    assert words in cap.words
    assert (cap.suggested if cap.can_be_raised else None) == offered
