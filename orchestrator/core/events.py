"""Events: the inputs to a session's state machine."""

from typing import Annotated, Any, Literal

from pydantic import Field

from orchestrator.core.endings import Call, Ending
from orchestrator.core.frozen import Frozen
from orchestrator.core.proposals import ProposalResponse
from orchestrator.core.run_data import Context
from orchestrator.core.session import Overrides, RunOptions, Spec, TaskState, notices
from orchestrator.core.tasklist.model import Task


class Stamped(Frozen):
    """The base of all events. `at` is the time by Redis's clock, in seconds."""

    at: float = 0


class Started(Stamped):
    """The first event of every session. With `orders` it starts a run, and with `run` one of that run's tasks."""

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
    """The end of an attempt. It counts only if `token` is still the session's fencing token."""

    kind: Literal["step-completed"] = "step-completed"
    token: str
    step: str
    ending: Ending
    seconds: float | None = None
    """How long a worker held the attempt."""
    usd: float = 0
    worker: str = ""


class LeaseLost(Stamped):
    """A worker has stopped renewing its lease on an attempt."""

    kind: Literal["lease-lost"] = "lease-lost"
    token: str


class AlarmRang(Stamped):
    """A timer that `SetAlarm` set is due."""

    kind: Literal["alarm-rang"] = "alarm-rang"
    alarm: str


class Answered(Stamped):
    """A response to the session's open proposal."""

    kind: Literal["answered"] = "answered"
    proposal: str
    response: ProposalResponse
    by: str


class Interposed(Stamped):
    """A client's call to the curator, to be made between two turns of a step."""

    kind: Literal["interposed"] = "interposed"
    call: Call


class Configured(Stamped):
    """A change to the curator's settings.

    A client sends only the fields that it sets; a run sends its tasks all of them, so that the latest event is enough.
    """

    kind: Literal["configured"] = "configured"
    curator: dict[str, Any]


class Assigned(Stamped):
    """Moves a session to another local engine. A run passes it on to its tasks, and the latest one holds."""

    kind: Literal["assigned"] = "assigned"
    engine: str


class Paused(Stamped):
    """A request to stop after the turn in hand."""

    kind: Literal["paused"] = "paused"
    command_ended: bool = False
    """True if nobody asked for it: the command that followed the run has ended."""


class Resumed(Stamped):
    """A request to go on. With `orders`, a run also takes up new settings and a new base."""

    kind: Literal["resumed"] = "resumed"
    orders: RunOptions | None = None
    keeps_cancelled: bool = False
    """True unless it is a new command, which takes up the run's cancelled tasks again."""
    keeps_pauses: bool = False
    """True if nobody asked for the run itself to be resumed, so that tasks which were paused by themselves stay so."""


class Retried(Stamped):
    """A person's request to try again a session that is stuck, failed, cancelled or waiting."""

    kind: Literal["retried"] = "retried"
    run: str | None = None
    advice: str = ""
    by: str = ""


class Cancelled(Stamped):
    """A request to end the session. `by_run` is true if the task's own run sent it."""

    kind: Literal["cancelled"] = "cancelled"
    by_run: bool = False
    reason: str = ""


class TakenOver(Stamped):
    """News that a person's own fix for the task has landed, by way of another session."""

    kind: Literal["taken-over"] = "taken-over"
    commit: str
    joined: tuple[Task, ...] = ()


class ListChanged(Stamped):
    """News that the user has edited the run's task list."""

    kind: Literal["list-changed"] = "list-changed"


class Steered(Stamped):
    """A run's state, sent to one of its tasks. It is complete, so only the one with the highest `version` matters."""

    kind: Literal["steered"] = "steered"
    version: int
    paused: bool
    context: Context | None
    admits: bool = False


class Admitted(Stamped):
    """A run's grant of a slot to a task that asked for one."""

    kind: Literal["admitted"] = "admitted"
    token: str


class Recalled(Stamped):
    """A run's word to a task that its trial in the merge queue is of a tree that will not land."""

    kind: Literal["recalled"] = "recalled"
    call: str


class Reported(Stamped):
    """A task's state, sent to its run. As with `Steered`, only the latest one matters."""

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
    | Recalled
    | Reported,
    Field(discriminator="kind"),
]
