"""What can happen to a session. `at` is Redis's clock, in seconds."""

from typing import Annotated, Any, Literal

from pydantic import Field

from orchestrator.core.endings import Call, Ending
from orchestrator.core.frozen import Frozen
from orchestrator.core.proposals import ProposalResponse
from orchestrator.core.session import Context, Overrides, RunOptions, Spec, TaskState, notices
from orchestrator.core.tasklist.model import Task


class Stamped(Frozen):
    at: float = 0


class Started(Stamped):
    kind: Literal["started"] = "started"
    spec: Spec
    run: str | None = None
    context: Context | None = None
    orders: RunOptions | None = None
    notes: tuple[str, ...] = ()
    overrides: Overrides | None = None
    engine: str = ""

    @property
    def notices(self) -> tuple[str, ...]:
        return notices(self.orders.settings if self.orders else None, self.overrides)


class StepCompleted(Stamped):
    kind: Literal["step-completed"] = "step-completed"
    token: str
    step: str
    ending: Ending
    seconds: float | None = None
    """How long a worker held the attempt."""
    usd: float = 0
    worker: str = ""


class LeaseLost(Stamped):
    kind: Literal["lease-lost"] = "lease-lost"
    token: str


class AlarmRang(Stamped):
    kind: Literal["alarm-rang"] = "alarm-rang"
    alarm: str


class Answered(Stamped):
    kind: Literal["answered"] = "answered"
    proposal: str
    response: ProposalResponse
    by: str


class Interposed(Stamped):
    """A client puts a call of its own between two turns of a step."""

    kind: Literal["interposed"] = "interposed"
    call: Call


class Configured(Stamped):
    """From a client, the fields that it sets. From a run to a task, all that it has, so the latest is what matters."""

    kind: Literal["configured"] = "configured"
    curator: dict[str, Any]


class Assigned(Stamped):
    """Moves a session to another local engine. A run passes it on to its tasks, and the latest one holds."""

    kind: Literal["assigned"] = "assigned"
    engine: str


class Paused(Stamped):
    kind: Literal["paused"] = "paused"


class Resumed(Stamped):
    """With `orders`, a run also takes up new settings and a new base."""

    kind: Literal["resumed"] = "resumed"
    orders: RunOptions | None = None


class Retried(Stamped):
    kind: Literal["retried"] = "retried"
    run: str | None = None
    advice: str = ""
    by: str = ""


class Cancelled(Stamped):
    kind: Literal["cancelled"] = "cancelled"
    by_run: bool = False
    reason: str = ""


class TakenOver(Stamped):
    """The owner's fix for the task has landed, by way of another session."""

    kind: Literal["taken-over"] = "taken-over"
    commit: str
    joined: tuple[Task, ...] = ()


class ListChanged(Stamped):
    kind: Literal["list-changed"] = "list-changed"


class Steered(Stamped):
    """From a run to a task. It carries whole state, so the one with the highest `version` is all that matters."""

    kind: Literal["steered"] = "steered"
    version: int
    paused: bool
    context: Context | None
    admits: bool = False


class Admitted(Stamped):
    """From a run to a task that asked it for a slot."""

    kind: Literal["admitted"] = "admitted"
    token: str


class Reported(Stamped):
    """From a task to its run. As with `Steered`, the latest one says everything."""

    kind: Literal["reported"] = "reported"
    session: str
    flight: TaskState
    notes: str = ""
    returns: int = 0


Event = Annotated[
    Started
    | StepCompleted
    | LeaseLost
    | AlarmRang
    | Answered
    | Interposed
    | Configured
    | Assigned
    | Paused
    | Resumed
    | Retried
    | Cancelled
    | TakenOver
    | ListChanged
    | Steered
    | Admitted
    | Reported,
    Field(discriminator="kind"),
]
