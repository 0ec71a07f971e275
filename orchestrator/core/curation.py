"""What a program hands to the curator, and what it gets back."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, fields

from orchestrator.core.autonomy import AutonomyLevel, OrchestratorProposal, OrchestratorState, ProposalResponse
from orchestrator.core.documents import validate
from orchestrator.core.frozen import Frozen
from orchestrator.core.history import Entry
from orchestrator.core.settings import CuratorSettings, TriggerConfig
from orchestrator.core.tool import ToolCall, calls_in

OnProposal = Callable[[OrchestratorProposal], ProposalResponse | None]
"""None leaves the proposal open, for somebody else to answer."""


class StepResult(Frozen):
    step: int
    tool_call: ToolCall
    result_output: str = ""
    result_error: str = ""
    success: bool = True
    proposal: OrchestratorProposal | None = None


class OrchestratorResult(Frozen):
    steps: tuple[StepResult, ...] = ()
    state: OrchestratorState = OrchestratorState.IDLE
    """IDLE if the curator finished by itself, and STOPPED if it was cut short."""
    assessment: str = ""
    total_tool_calls: int = 0
    succeeded: bool = True
    """It finished by itself, and each of its steps succeeded."""


@dataclass
class OrchestratorConfig:
    """What is left at None is as the session's own settings have it."""

    autonomy_ceiling: AutonomyLevel | None = None
    max_steps: int = 10
    profile: str | None = None
    system_prompt: str | None = None
    task_context: str | None = None
    triggers: TriggerConfig | None = None
    model: str | None = None
    temperature: float | None = None
    on_proposal: OnProposal | None = None
    on_step: Callable[[StepResult], object] | None = None

    def over(self, settings: CuratorSettings) -> CuratorSettings:
        names = {each.name for each in fields(self)} & CuratorSettings.model_fields.keys()
        given = {name: value for name in names if (value := getattr(self, name)) is not None}
        return validate(CuratorSettings, "OrchestratorConfig", dict(settings) | given)


def steps_of(journal: Iterable[Entry], curation: str) -> list[StepResult]:
    calls: dict[str, ToolCall] = {}
    steps: list[StepResult] = []
    for entry in (each for each in journal if each.get("curation") == curation):
        if entry["kind"] == "reply":
            calls = {call.id: call for call in calls_in(entry)}
        elif entry["kind"] == "result":
            step = StepResult(
                step=len(steps) + 1,
                tool_call=calls[entry["id"]],
                result_output="" if entry["error"] else entry["text"],
                result_error=entry["text"] if entry["error"] else "",
                success=not entry["error"],
                proposal=entry.get("proposal"),
            )
            steps.append(step)
    return steps
