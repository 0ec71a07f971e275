"""How long the API is asked to cache a conversation, and what the longer time costs.

An entry lasts five minutes, or an hour for a dearer write. After it has lapsed, the whole context is written again.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from decimal import Decimal
from functools import partial
from typing import Any

from orchestrator.core.attempts import dispatched_at
from orchestrator.core.events import Event
from orchestrator.core.workflow.actions import TESTER
from orchestrator.store import sessions
from orchestrator.store.attempt import retry_outages
from workers.agent.prices import Rates, Tariff
from workers.step.context import StepContext

LONG_WAIT_SECONDS = 200
"""A test run that has taken this long may, with the reply before it, outlast five minutes."""
HOUR_WRITE_FACTOR = 2
"""What Claude's models charge for an entry of an hour, as a multiple of their price for input."""
FIVE_MINUTES, HOUR = {"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}


def cache_control(step: StepContext, tools: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """The mark for a request's breakpoints: an hour if the agent can run tests, and this task's have taken long."""
    if not any(tool["name"] == "run_tests" for tool in tools):
        return FIVE_MINUTES
    workflow = step.spec.workflow
    testing = [name for name, each in workflow.steps.items() if each.agent == TESTER]
    events = retry_outages(lambda: sessions.history(step.attempt.store, step.session.id))
    return HOUR if longest_test_run(events, testing) >= LONG_WAIT_SECONDS else FIVE_MINUTES


def longest_test_run(events: Iterable[Event], testing: list[str]) -> float:
    """The longest that a session has waited for a tester, in one of the steps `testing` or in a call, in seconds."""
    longest, in_a_call = 0.0, False
    for event in events:
        if event.kind != "step-completed":
            continue
        if in_a_call or event.step in testing:
            longest = max(longest, event.at - dispatched_at(event.token))
        if event.ending.kind in ("call", "verdict"):
            in_a_call = event.ending.kind == "call" and event.ending.agent == TESTER
    return longest


def priced(tariff: Tariff, request: Mapping[str, Any]) -> Tariff:
    """The tariff for this request, whose writes to the cache cost more if it asks for the hour."""
    if request.get("cache_control") != HOUR:
        return tariff
    return replace(tariff, rates=(*tariff.rates, *(partial(_for_an_hour, rates) for rates in tariff.rates)))


def _for_an_hour(rates: Rates, usage: Mapping[str, int]) -> Decimal:
    written = usage["cache_write_tokens"]
    as_input = {**usage, "input_tokens": usage["input_tokens"] + written, "cache_write_tokens": 0}
    # By difference, as a price for input may depend on the size of the whole request.
    return rates(as_input) + (HOUR_WRITE_FACTOR - 1) * (rates(as_input) - rates({**usage, "cache_write_tokens": 0}))
