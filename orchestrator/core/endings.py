"""The four ways in which an attempt ends. They cost different things, so they are different types."""

from typing import Annotated, Any, Literal

from pydantic import Field

from orchestrator.core.frozen import Frozen
from orchestrator.core.proposals import OrchestratorProposal


class Verdict(Frozen):
    """The step did its work. The workflow routes the outcome, which may spend an iteration."""

    kind: Literal["verdict"] = "verdict"
    outcome: str
    output: dict[str, Any] = Field(default_factory=dict)
    note: str = ""


class Fault(Frozen):
    """The step could not do its work. It spends one of the step's retries."""

    kind: Literal["fault"] = "fault"
    reason: str
    final: bool = False
    """No retry can help: a person must change a setting, the key or the repository."""


class Snooze(Frozen):
    """The step frees its slot and spends nothing. With no `seconds`, it sleeps until it is woken."""

    kind: Literal["snooze"] = "snooze"
    why: Literal["backoff", "budget", "task-budget", "checkout", "pause", "shutdown", "person"]
    reason: str = ""
    seconds: float | None = None
    question: tuple[str, OrchestratorProposal] | None = None
    """For `person`: the id of the tool call that asks, and what it asks."""


class Call(Frozen):
    """The step hands over to another agent, and goes on with that agent's output."""

    kind: Literal["call"] = "call"
    id: str
    agent: str
    action: str
    data: dict[str, Any] = {}
    """What the other agent sees in place of the session's own data."""
    despite_pause: bool = False


Ending = Annotated[Verdict | Fault | Snooze | Call, Field(discriminator="kind")]
