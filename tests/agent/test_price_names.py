"""Which names take a listed model's price."""

import pytest

from tests.end_to_end.test_prices import DEAREST, priced, rates
from workers.agent.model import current_models


@pytest.mark.parametrize(
    ("model", "expected"),
    {
        "claude-opus-4-6-fast": (30, 150),
        "anthropic/claude-opus-4.6-fast": (30, 150),
        "Claude-Opus-4-6": (5, 25),
        "claude-opus-4-6-20260205": (5, 25),
        "claude-4.6-opus": (5, 25),
        "claude-sonnet-4-20250514": (3, 15),
        "claude-3-5-haiku-latest": (0.8, 4),
        "claude-3-5-sonnet-v2@20241022": (3, 15),
        "global.anthropic.claude-opus-4-6-v1": (5, 25),
        "eu.anthropic.claude-haiku-4-5-20251001-v1:0": (1.1, 5.5),
        "arn:aws:bedrock:us-east-1:1:inference-profile/us.anthropic.claude-sonnet-5-6": (2.2, 11),
        "gpt-4o-2024-08-06": (2.5, 10),
    }.items(),
)
def test_a_name_with_a_date_a_region_or_a_route_is_the_listed_model(model, expected):
    assert (rates(priced(model)), priced(model).notice) == (expected, "")


@pytest.mark.parametrize(
    "model",
    [
        "claude-2027",
        "claude-opus-4-60",
        "claude-opus-4-6-turbo",
        "claude-opus-5.6-fast",
        "claude-haiku-4-5-1",
        "claude-sonnet-5-6@fast",
        "us.anthropic.claude-opus-4-6-fast-v1:0",
        "my-claude-3-haiku-20240307-tuned",
        "gemini-2.5-pro-ultra",
    ],
)
def test_a_name_that_only_resembles_a_listed_one_has_no_known_price(model):
    assert rates(priced(model)) == DEAREST
    assert priced(model).is_a_guess and "has no known price" in priced(model).notice


def test_a_name_that_resembles_a_still_dearer_model_is_counted_as_that():
    found = priced("claude-opus-4-1-turbo")
    assert rates(found) == (15, 75) and "claude-opus-4-1, which its name resembles" in found.notice


def test_every_opus_sonnet_and_haiku_of_the_sdk_has_its_own_price():
    assert [name for name in current_models() if priced(name).is_a_guess and "mythos" not in name] == []
