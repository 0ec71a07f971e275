"""The run with which `init --agent` seeks a project's settings. It lands nothing."""

from dataclasses import replace

from orchestrator.checkout.checkout import Checkout
from orchestrator.core.proposed_settings import DETECTION, MOST_USD, OFFER
from orchestrator.core.session import RunOptions
from orchestrator.core.settings import Budget, Settings
from orchestrator.core.tasklist import one_line_list
from orchestrator.core.text import clip
from orchestrator.runs.doctor import baseline_request
from orchestrator.runs.request import RunRequest
from orchestrator.workflows import built_in

TITLE = "Work out how the project is set up and tested"
_AGENT = "planner"
# The dearest reply that a call might get is held against the budget before the call is made.
_LONGEST_REPLY = 8000


def setup_request(checkout: Checkout, detection: str, options: RunOptions | None = None) -> RunRequest:
    """`detection` tells the agent how greenloop fared by itself. `options` are those of the run that needs this one."""
    request = baseline_request(checkout)
    settings = (options or request.orders).settings or Settings()
    agent = settings.agent(_AGENT).but(prompt="", add_to_prompt="", tests="read-only", max_tokens=_LONGEST_REPLY)
    settings = settings.but(
        tests=settings.tests.but(setup="", command=None),
        suites={},
        agents={_AGENT: agent},
        budget=Budget(usd=min(MOST_USD, settings.budget.usd), tokens=settings.budget.tokens),
        curator=settings.curator.but(enabled=False),
    )
    orders = request.orders.but(workflow=built_in("setup"), settings=settings, hooks={}, signing=None)
    told = {DETECTION: clip(detection.removesuffix(OFFER), 4000)}
    return replace(request, title=TITLE, orders=orders, text=one_line_list(TITLE), input=told)
