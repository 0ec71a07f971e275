"""When a suite fails too much to prove anything, and which tasks may start on one all the same."""

import re
from collections.abc import Collection

from orchestrator.core.errors import InputError
from orchestrator.core.evidence import Outcomes, failing, passing
from orchestrator.core.text import plural

TOLERATED, TOLERATED_SHARE = 5, 0.05
FIX_TESTS = "fix_tests"
"""The input of a job whose task must mend every test that fails."""
FIX_TESTS_TASK = "Make the tests pass that fail now"
CURE = "If they fail for you too, have them fixed with `greenloop do --fix-tests`."
_ABOUT_FAILING_TESTS = re.compile(
    r"(?i)\b(make|get|turn)\b.*\b(tests?|suite|ci|build)\b.*\b(green|pass(es|ing)?)\b"
    r"|\b(fix|repair|mend)\b.*\b(tests?|suite|ci)\b|\b(tests?|suite)\b.*\b(fail(s|ing)?|broken|red)\b"
)
_ALL = r"(?:(?:all|of|the|our|every|whole|entire|failing|broken|red|remaining|unit|test) )*(?:tests|suite|ci|build)"
_ALL_GREEN = re.compile(
    rf"(?i)\b(?:(?:make|get|turn) {_ALL} (?:to |go )?(?:green|pass|passing)|(?:fix|repair|mend) {_ALL})"
    r"(?: again)?(?:[.!]|$)"
)


def is_too_red(outcomes: Outcomes, offline: Collection[str]) -> bool:
    """The tests that fail for being `offline` say nothing of the set-up or the code, and do not count."""
    every = [outcome for id in outcomes.keys() - offline for outcome in outcomes[id]]
    return every.count("failed") + every.count("error") > max(TOLERATED, TOLERATED_SHARE * len(every))


def refuse_if_too_red(outcomes: Outcomes, offline: Collection[str]) -> None:
    """For a task that mends nothing, in a run that was let start on a red suite."""
    if (failed := failing(outcomes)) and (is_too_red(outcomes, offline) or not passing(outcomes)):
        raise InputError(
            f"{plural(len(failed), 'test')} of {len(outcomes):,} fail before any change, and this task mends none, "
            f"so a green run would prove little. {CURE}"
        )


def may_mend(task: str) -> bool:
    """Whether a task reads as if it were to mend the suite. That lets it be planned; the evidence judges the rest."""
    return _ABOUT_FAILING_TESTS.search(task[:500]) is not None


def asks_for_green(task: str) -> bool:
    """Whether a task asks for the whole suite to pass, so that no failing test may be excused."""
    return _ALL_GREEN.search(task[:500]) is not None
