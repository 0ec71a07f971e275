"""Reads a session's state as format 2 stored it. Its next transaction writes it in today's format."""

from typing import Any

_OWN_NAMES = frozenset(
    """
    advice base cases commit decided design details diagnosis disputes drafts evidence failures feedback filter findings
    fixtures flaky guard_blocks implementation interface joined kind landed message notes opened plan proof proposal
    record recorded red rejection removed reviews stubs subject subtasks summary tests unnoticed
    """.split()  # noqa: SIM905
)
"""The names in `data` that were greenloop's. Any other came from a function step."""


def from_format_2(state: dict[str, Any]) -> dict[str, Any]:
    """Moves what function steps returned to `user_data`, where replaying the session's history puts it."""
    if not state["spec"].workflow.where(lambda action: action.user_code):
        return state
    data = state.get("data", {})
    return state | {
        "data": {name: value for name, value in data.items() if name in _OWN_NAMES},
        "user_data": {name: value for name, value in data.items() if name not in _OWN_NAMES},
    }
