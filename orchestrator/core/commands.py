"""What a decision asks the store to do, in the same commit as the new state."""

from dataclasses import dataclass

from orchestrator.core.events import Event
from orchestrator.core.session import Session


@dataclass(frozen=True, slots=True)
class Dispatch:
    agent: str
    step: str
    token: str


@dataclass(frozen=True, slots=True)
class Revoke:
    """Takes back an attempt that may be queued or running."""

    agent: str


@dataclass(frozen=True, slots=True)
class SetAlarm:
    alarm: str
    due: float


@dataclass(frozen=True, slots=True)
class Send:
    to: str
    event: Event


@dataclass(frozen=True, slots=True)
class Announce:
    """Tells whoever submitted the job that it has ended."""


Command = Dispatch | Revoke | SetAlarm | Send | Announce


@dataclass(frozen=True, slots=True)
class Decision:
    session: Session
    commands: tuple[Command, ...] = ()
