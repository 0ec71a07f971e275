"""By default the curator is called only where it saves money or room."""

import pytest

from orchestrator.core.context.history import History
from orchestrator.core.settings import CuratorSettings, TriggerConfig


def history(turns, tokens, brief=1000):
    """A conversation of equal turns that has come to so many tokens."""
    entries = [{"kind": "start", "system": "", "tools": [], "text": "b" * 4 * brief}]
    each = (tokens - brief) // turns
    for n in range(turns):
        use = {"type": "tool_use", "id": str(n), "name": "search", "input": {}}
        entries.append({"kind": "reply", "content": [use], "usage": {"input_tokens": brief + n * each}})
        entries.append({"kind": "result", "id": str(n), "text": "r" * 4 * each, "error": False})
    return History(entries)


@pytest.mark.parametrize(
    ("conversation", "turns_left", "trigger"),
    [
        ((30, 72_000), 30, "tokens"),
        ((30, 60_000), 30, None),
        ((6, 72_000), 54, None),
        ((55, 72_000), 5, None),
        ((30, 72_000, 60_000), 30, None),
        ((6, 160_000), 2, "tokens"),
        ((6, 160_000, 155_000), 50, None),
    ],
    ids=["long", "small", "a few large reads", "near its end", "mostly pinned", "crowded", "nothing to free"],
)
def test_the_default_threshold_waits_until_curating_pays(conversation, turns_left, trigger):
    assert history(*conversation).due(CuratorSettings(), turns_left) == trigger


def test_a_threshold_of_the_users_fires_where_it_was_put():
    assert history(6, 72_000).due(CuratorSettings(triggers=TriggerConfig(on_token_threshold=0.3)), 1) == "tokens"
