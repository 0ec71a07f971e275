"""The cache is asked for an hour only after a long test run, and that is paid for."""

from decimal import Decimal

from orchestrator.core.endings import Call, Snooze, Verdict
from orchestrator.core.events import StepCompleted
from workers.agent.prices import Tariff
from workers.agent.prompt_cache import FIVE_MINUTES, HOUR, longest_test_run, priced

DONE = Verdict(outcome="success")


def ended(step, seconds, ending=DONE):
    return StepCompleted(at=1000 + seconds, token=f"1-{1_000_000:x}", step=step, ending=ending)


def test_only_waits_for_a_tester_count():
    asks = Call(id="1", agent="tester", action="run-tests")
    events = [ended("planner", 900), ended("red", 30), ended("coder", 800, asks)]
    assert longest_test_run(events, ["red"]) == 30
    events += [ended("coder", 1, Snooze(why="shutdown")), ended("coder", 250), ended("coder", 700)]
    assert longest_test_run(events, ["red"]) == 250


def test_a_write_for_an_hour_costs_twice_the_price_of_input():
    dollars = {"input_tokens": 2, "output_tokens": 10, "cache_read_tokens": 1, "cache_write_tokens": Decimal("2.5")}
    tariff = Tariff((lambda usage: sum(Decimal(dollars[kind]) * usage[kind] for kind in dollars),))
    usage = {"input_tokens": 1, "cache_write_tokens": 100}
    short, long = (priced(tariff, {"cache_control": mark}) for mark in (FIVE_MINUTES, HOUR))
    assert (short.cost(usage).nanodollars, long.cost(usage).nanodollars) == (252 * 10**9, 402 * 10**9)
    assert long.most(100, 0).nanodollars == 400 * 10**9
