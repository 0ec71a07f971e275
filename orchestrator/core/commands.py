"""Commands: the side effects of a decision, which the store carries out in the transaction that saves the state."""

from dataclasses import dataclass

from orchestrator.core.events import Event
from orchestrator.core.session import Session


@dataclass(frozen=True, slots=True)
class Dispatch:
    """Queues an attempt for an agent. `token` is the attempt's fencing token."""

    agent: str
    step: str
    token: str


@dataclass(frozen=True, slots=True)
class Revoke:
    """Takes back an attempt that may be queued or running."""

    agent: str


@dataclass(frozen=True, slots=True)
class SetAlarm:
    """Sets a timer, which sends the session `AlarmRang` when it is due."""

    alarm: str
    due: float


@dataclass(frozen=True, slots=True)
class Send:
    """Sends an event to another session."""

    to: str
    event: Event


@dataclass(frozen=True, slots=True)
class Announce:
    """Tells whoever submitted the job that it has ended."""


Command = Dispatch | Revoke | SetAlarm | Send | Announce


@dataclass(frozen=True, slots=True)
class Decision:
    """The result of `decide`: the session's new state, and the commands to carry out with it."""

    session: Session
    commands: tuple[Command, ...] = ()
