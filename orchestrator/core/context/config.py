"""The curator's public types: the configuration that a program gives it, and the results that come back."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from orchestrator.core.context.history import Entry
from orchestrator.core.errors import InputError
from orchestrator.core.frozen import Frozen
from orchestrator.core.proposals import AutonomyLevel, OrchestratorProposal, OrchestratorState, ProposalResponse
from orchestrator.core.settings import CuratorSettings, TriggerConfig
from orchestrator.core.tool import ToolCall, calls_in
from orchestrator.core.validation import check_unicode, validate

OnProposal = Callable[[OrchestratorProposal], ProposalResponse | None]
"""A callback that answers a proposal. Returning None leaves the proposal open for somebody else."""


class StepResult(Frozen):
    """One tool call of the curator's, and its result."""

    step: int
    tool_call: ToolCall
    result_output: str = ""
    result_error: str = ""
    success: bool = True
    proposal: OrchestratorProposal | None = None


class OrchestratorResult(Frozen):
    """The result of one run of the curator."""

    steps: tuple[StepResult, ...] = ()
    state: OrchestratorState = OrchestratorState.IDLE
    """IDLE if the curator finished by itself, and STOPPED if it was cut short."""
    assessment: str = ""
    total_tool_calls: int = 0
    succeeded: bool = True
    """True if the curator finished by itself, and each of its steps succeeded."""


class _Unset(int):
    """A default value that behaves as its number, yet can be told from the same number given on purpose."""


_USUAL_STEPS = _Unset(CuratorSettings().max_steps)


@dataclass
class OrchestratorConfig:
    """Settings and callbacks for the curator. A field that is left unset keeps the session's value."""

    autonomy_ceiling: AutonomyLevel | None = None
    max_steps: int = _USUAL_STEPS
    profile: str | None = None
    system_prompt: str | None = None
    task_context: str | None = None
    triggers: TriggerConfig | None = None
    model: str | None = None
    temperature: float | None = None
    on_proposal: OnProposal | None = None
    on_step: Callable[[StepResult], object] | None = None

    def overrides(self) -> dict[str, Any]:
        """The fields of `CuratorSettings` that this config sets, as JSON. Raises `InputError` for a mistake."""
        for name in ("on_proposal", "on_step"):
            if not ((callback := getattr(self, name)) is None or callable(callback)):
                raise InputError(f"OrchestratorConfig: {name} must be a function.")
        given = {name: getattr(self, name, None) for name in CuratorSettings.model_fields}
        given = {name: value for name, value in given.items() if not (value is None or isinstance(value, _Unset))}
        if self.triggers is not None:
            given["enabled"] = True
        settings = validate(CuratorSettings, "OrchestratorConfig", given)
        check_unicode("OrchestratorConfig", settings)
        return settings.model_dump(mode="json", include={*given})


def checked(config: object) -> OrchestratorConfig:
    if not isinstance(config, OrchestratorConfig):
        raise InputError(f"config must be an OrchestratorConfig, not a {type(config).__name__}.")
    config.overrides()
    return config


class StepReader:
    """Reads the curator's steps from a session's journal, which it is given piece by piece."""

    def __init__(self, only: str | None = None) -> None:
        """`only` limits the reader to the curation with that id."""
        self.entries_read = 0
        self._only = only
        self._calls: dict[str, ToolCall] = {}
        self._taken: Counter[str] = Counter()

    def read(self, entries: Iterable[Entry]) -> Iterator[StepResult]:
        for entry in entries:
            self.entries_read += 1
            curation = entry.get("curation")
            if curation is None or self._only not in (None, curation):
                continue
            if entry["kind"] == "reply":
                self._calls |= {f"{curation} {call.id}": call for call in calls_in(entry)}
            elif entry["kind"] == "result":
                self._taken[curation] += 1
                yield StepResult(
                    step=self._taken[curation],
                    tool_call=self._calls[f"{curation} {entry['id']}"],
                    result_output="" if entry["error"] else entry["text"],
                    result_error=entry["text"] if entry["error"] else "",
                    success=not entry["error"],
                    proposal=entry.get("proposal"),
                )
