"""Writes settings as greenloop.toml."""

import json
from typing import Any

from orchestrator.core.settings import Settings


def settings_text(settings: Settings) -> str:
    """The text of a new greenloop.toml: what was detected, and the two settings that a new user should know of."""
    tests = settings.tests.model_dump(mode="json", exclude_defaults=True, exclude={"detected_setup"})
    lines = [
        f'autonomy = "{settings.autonomy.value}"  # manual | collaborative | autonomous',
        "\n[tests]",
        *(f"{name} = {_value(value)}" for name, value in tests.items()),
        "\n[budget]",
        f"usd = {settings.budget.usd}  # for each run",
    ]
    return "\n".join(lines) + "\n"


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_value(name)} = {_value(each)}" for name, each in value.items()) + " }"
    # JSON's strings, numbers and lists are TOML's too.
    return json.dumps(value, ensure_ascii=False)
