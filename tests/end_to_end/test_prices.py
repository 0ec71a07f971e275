"""How a model's price is found, set and counted against the caps."""

import json

import pytest

from orchestrator.core.errors import InputError
from orchestrator.core.session import Spec
from orchestrator.core.settings import read_settings
from orchestrator.store.environment import Environment
from orchestrator.workflows import built_in
from workers.agent.prices import tariff
from workers.step.policy import FleetPolicy
from workers.testing import call, finish

USED = {"input_tokens": 1000, "output_tokens": 4000, "cache_read_input_tokens": 0, "cache_creation_input_tokens": 0}
ALIAS = '[agents.planner]\nmodel = "team-default"\n'
SONNET, DEAREST = (2, 10), (10, 50)


def priced(model, settings="", outside=False, **environment):
    spec = Spec(id="s", workflow=built_in("tdd"), outside=outside)
    return tariff(model, read_settings(settings), spec, FleetPolicy(Environment(**environment)))


def rates(found, kinds=("input_tokens", "output_tokens")):
    """Dollars for a million tokens of each kind."""
    return pytest.approx(tuple(found.cost({kind: 1000}).nanodollars / 1e6 for kind in kinds))


def price(model, input, output):
    return f'[prices."{model}"]\ninput = {input}\noutput = {output}\n'


@pytest.mark.parametrize(
    ("model", "expected"),
    {
        "claude-sonnet-5-6": SONNET,
        "claude-sonnet-5-6@20261201": SONNET,
        "global.anthropic.claude-sonnet-5-6": SONNET,
        "us.anthropic.claude-sonnet-5-6": (2.2, 11),
        "bedrock/us.anthropic.claude-opus-5-6-v1:0": (4.4, 22),
        "anthropic/claude-sonnet-5.6": SONNET,
        "openrouter/anthropic/claude-opus-5.6": (4, 20),
        "vertex_ai/claude-sonnet-5-6": SONNET,
        "o1-pro": (150, 600),
        "deepseek/deepseek-r1:free": (0, 0),
    }.items(),
)
def test_a_price_is_found_under_any_providers_name_for_the_model(model, expected):
    assert (rates(priced(model)), priced(model).notice) == (expected, "")


@pytest.mark.parametrize("model", ["team-default", "claude-opus-9", "us.anthropic.claude-opus-9", "openrouter/auto"])
def test_a_model_with_no_known_price_is_counted_as_the_dearest_current_one(model):
    assert rates(priced(model)) == DEAREST
    assert f'[prices."{model}"]' in priced(model).notice


def test_a_given_price_has_safe_defaults_for_the_cache_and_its_dearest_input_is_reserved():
    cache = ("cache_read_tokens", "cache_write_tokens")
    assert rates(priced("m", price("m", 2, 10)), cache) == (2, 2.5)
    given = priced("m", price("m", 2, 10) + "cache_read = 0.5\ncache_write = 0")
    assert rates(given, cache) == (0.5, 0)
    assert given.most(1000, 1000).nanodollars == 12_000_000


@pytest.mark.parametrize(
    ("model", "worker", "expected"),
    [
        ("claude-sonnet-5-6", {}, (1, 1)),
        ("claude-sonnet-5-6", {"daily_usd": 5}, SONNET),
        ("claude-sonnet-5-6", {"max_usd": 5}, SONNET),
        ("claude-sonnet-5-6", {"outside": True}, SONNET),
        ("alias", {"daily_usd": 5}, (1, 1)),
        ("alias", {"daily_usd": 5, "allowed_repos": "*"}, DEAREST),
        ("alias", {"allowed_repos": "*"}, (1, 1)),
        ("alias", {"outside": True}, DEAREST),
    ],
)
def test_a_repositorys_price_cannot_undercut_a_workers_cap_but_may_always_be_higher(model, worker, expected):
    found = priced(model, price(model, 1, 1), **worker)
    assert (rates(found), "GREENLOOP_PRICES" in found.notice) == (expected, expected != (1, 1))
    assert rates(priced(model, price(model, 99, 99), **worker)) == (99, 99)


def test_a_worker_has_prices_of_its_own(monkeypatch):
    monkeypatch.setenv("GREENLOOP_PRICES", json.dumps({"alias": {"input": 3, "output": 4}}))
    assert rates(priced("alias", price("alias", 0, 0), outside=True)) == (3, 4)
    monkeypatch.setenv("GREENLOOP_PRICES", '{"alias": {"input": -1, "output": 4}}')
    with pytest.raises(InputError, match="GREENLOOP_PRICES"):
        priced("alias")


def test_an_alias_stops_at_the_dollar_cap_says_how_it_is_counted_and_goes_on_at_its_given_price(project, model):
    model.models.add("team-default")
    project.configure(f"[budget]\nusd = 1.0\n{ALIAS}")
    turns = [call("search", pattern=f"x{n}") for n in range(5)] + [finish(kind="person")]
    model.script(planner=[each.but(usage=USED) for each in turns])
    run = project.run()
    assert (run.status, len(model.requests), run.json["usage"]["usd"]) == (3, 4, pytest.approx(4 * 0.21))
    assert run.err.index('"team-default" has no known price') < run.err.index("onto greenloop/tasks")
    project.configure(f"[budget]\nusd = 1.0\n{ALIAS}{price('team-default', 2.0, 10.0)}")
    run = project.run()
    assert run.json["usage"]["usd"] == pytest.approx(4 * 0.21 + 2 * 0.042)
    assert "no known price" not in run.err


def test_doctor_says_how_an_alias_is_counted(project, model):
    model.models.add("team-default")
    project.configure(ALIAS)
    (key,) = (each for each in project.greenloop("doctor", "--json").json["checks"] if each["name"] == "key")
    assert key["ok"] and "$10 for a million tokens of input, and $50 of output" in key["detail"]


def test_a_gateway_that_counts_no_tokens_still_meets_the_cap(project, model):
    project.configure("[budget]\nusd = 0.2")
    model.script(planner=lambda r: call("search", pattern=f"x{r.turn}").but(usage=dict.fromkeys(USED, 0)))
    run = project.run()
    sent = sum(len(request.text) for request in model.requests)
    assert run.status == 3 and "The budget is spent" in run.err
    assert sent * 2e-6 < run.json["usage"]["unconfirmed_usd"] <= 0.2
