"""Writes settings as greenloop.toml."""

import json
from typing import Any

from orchestrator.core.settings import Settings, TestSettings


def settings_text(settings: Settings) -> str:
    """The text of a new greenloop.toml: what was detected, and the two settings that a new user should know of."""
    lines = [
        f'autonomy = "{settings.autonomy.value}"  # manual | collaborative | autonomous',
        f"\n{tables_text(settings)}",
        "[budget]",
        f"usd = {settings.budget.usd}  # for each run",
    ]
    return "\n".join(lines) + "\n"


def tables_text(settings: Settings) -> str:
    """The tables `[tests]` and `[suites.NAME]`."""
    tables = {"tests": settings.tests} | {f"suites.{name}": suite for name, suite in settings.suites.items()}
    return "\n".join(line for name, tests in tables.items() for line in _table(name, tests)).lstrip() + "\n"


def _table(name: str, tests: TestSettings) -> list[str]:
    own = tests.model_dump(mode="json", exclude_defaults=True, exclude={"detected_setup", "detected"})
    if tests.detected.left_out:
        return [f"\n# [{name}] is left to detection. {' '.join(tests.detected.left_out.split())}"]
    keys = sorted(own, key=lambda key: key != "root")
    return [f"\n[{name}]", *(f"{key} = {_value(own[key])}" for key in keys)]


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_value(name)} = {_value(each)}" for name, each in value.items()) + " }"
    # JSON's strings, numbers and lists are TOML's too.
    return json.dumps(value, ensure_ascii=False)
