"""The four ways in which an attempt ends. They cost different things, so they are different types."""

from typing import Annotated, Any, Literal

from pydantic import Field

from orchestrator.core.frozen import Frozen
from orchestrator.core.proposals import OrchestratorProposal


class Verdict(Frozen):
    """A step's result. The workflow routes its outcome, which may use up one turn of a counted route."""

    kind: Literal["verdict"] = "verdict"
    outcome: str
    output: dict[str, Any] = Field(default_factory=dict)
    note: str = ""
    routed_as: tuple[str, str] | None = Field(default=None, exclude_if=lambda route: route is None)
    """Another step and outcome, whose route it follows. The merge queue answers so for the `green` whose run it did."""
    final: bool = Field(default=False, exclude_if=lambda final: not final)
    """True if another try would end in the same way, so that a counted route is exhausted at once."""


class Fault(Frozen):
    """A failure to perform the step, such as a crash. It uses up one of the step's retries."""

    kind: Literal["fault"] = "fault"
    reason: str
    final: bool = False
    """True if no retry can help: a person must change a setting, the key or the repository."""


class Shortfall(Frozen):
    """The cap on spending that keeps a step from making its next model call."""

    setting: Literal["usd", "tokens", "task_usd", "daily_usd"]
    cap: float
    needed: float
    """The least cap under which the call fits."""
    most: float | None = None
    """The worker's own limit on that setting, if it has one."""


class Snooze(Frozen):
    """A wait: the step frees its worker and runs again later, at no cost in retries.

    With no `seconds`, it waits until it is woken.
    """

    kind: Literal["snooze"] = "snooze"
    why: Literal["backoff", "budget", "task-budget", "checkout", "pause", "shutdown", "person"]
    reason: str = ""
    seconds: float | None = None
    question: tuple[str, OrchestratorProposal] | None = None
    """With `person`: the id of the tool call that asks, and the proposal that it puts."""
    shortfall: Shortfall | None = Field(default=None, exclude_if=lambda shortfall: shortfall is None)


class Call(Frozen):
    """A sub-step: another agent performs an action, and the step then goes on with its verdict."""

    kind: Literal["call"] = "call"
    id: str
    agent: str
    action: str
    data: dict[str, Any] = {}
    """Inputs for the called action, which override the session's own data."""
    despite_pause: bool = False


Ending = Annotated[Verdict | Fault | Snooze | Call, Field(discriminator="kind")]
