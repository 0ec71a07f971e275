"""Settings that an agent proposes where detection fails: what they may hold, and how they join the user's own."""

import re
from typing import Any

from orchestrator.core.errors import InputError
from orchestrator.core.session import Spec
from orchestrator.core.settings import FILE, Settings, TestSettings, read_settings
from orchestrator.core.validation import read_toml, validate

MOST_USD = 1.0
OFFER = "An agent can work the settings out: greenloop init --agent"
"""The end of each error that other settings may cure. `run` knows such an error by it."""
DETECTION = "what_detection_did"
"""The input of a run that seeks settings."""
PROPOSE = "propose"
_NAME = "The proposal"
_USERS_OWN = {"paths", "protected", "checks", "optional_checks", "env", "timeout", "bite_seconds"}
_ADDED_TO = ("paths", "protected", "checks")
_OUR_TABLES = re.compile(r"(?ms)^[ \t]*\[\s*(?:tests|suites)\b[^\]\n]*\].*?(?=^[ \t]*\[[\w\".\- ]+\][ \t]*(?:#|$)|\Z)")


def seeks_settings(spec: Spec) -> bool:
    """Whether a session is `init --agent`'s, whose run neither detects settings nor has a baseline."""
    return spec.aside and DETECTION in spec.input


def has_own_commands(settings: Settings) -> bool:
    return bool(settings.tests.command or settings.tests.setup is not None or settings.suites)


def with_proposal(settings: Settings, text: str) -> Settings:
    """The settings with the proposal's commands. The user's checks, hidden paths and protected files all stay."""
    document = read_toml(_NAME, re.sub(r"(?m)^```\w*$", "", text))
    if others := sorted(document.keys() - {"tests", "suites"}):
        raise InputError(f"{_NAME} may hold only [tests] and [suites.NAME], and not {others[0]}.")
    proposed = validate(Settings, _NAME, document)
    if any(
        name.startswith("detected") for each in (proposed.tests, *proposed.suites.values()) for name in _given(each)
    ):
        raise InputError(f"{_NAME} may not set what greenloop detects.")
    own = {name: value for name, value in _given(settings.tests).items() if name in _USERS_OWN}
    tests = own | _given(proposed.tests) | {"env": proposed.tests.env | settings.tests.env}
    tests |= {name: tuple(dict.fromkeys((*own[name], *tests[name]))) for name in _ADDED_TO if name in own}
    return settings.but(tests=TestSettings.model_validate(tests), suites=proposed.suites, proposed=text)


def with_tables(text: str, tables: str) -> str:
    """The text of a greenloop.toml, with other `[tests]` and `[suites.NAME]`, and all else as it was."""
    new = f"{_OUR_TABLES.sub('', text).rstrip()}\n\n{tables}".lstrip()
    try:
        wanted = read_settings(tables)
        if read_settings(new) == read_settings(text).but(tests=wanted.tests, suites=wanted.suites):
            return new
    except InputError:
        pass
    raise InputError(f"The settings above cannot be fitted into your {FILE}. Put them there by hand.")


def _given(tests: TestSettings) -> dict[str, Any]:
    return tests.model_dump(exclude_defaults=True)
