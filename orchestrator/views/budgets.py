"""The cap that holds a session up, and what a person can do about it."""

import math
from dataclasses import dataclass

from orchestrator.core.session import Session
from orchestrator.core.settings import FILE
from orchestrator.store.environment import Environment
from orchestrator.views.session import is_preparing

_NAMES = {"usd": "the run's budget", "tokens": "the run's cap on tokens", "task_usd": "the budget for each task"}


@dataclass(frozen=True)
class BindingCap:
    """The cap under which a session's next model call does not fit."""

    setting: str
    cap: float
    least: float
    """The least that is worth raising it to."""
    most: float | None
    """The worker's own limit."""
    is_given: bool
    """True if the run was given this cap, so that the repository's setting does not count."""
    is_the_workers: bool

    @property
    def can_be_raised(self) -> bool:
        return self.setting in _NAMES and self.least <= (math.inf if self.most is None else self.most)

    @property
    def suggested(self) -> float:
        return min(max(2 * self.cap, self.least), math.inf if self.most is None else self.most)

    @property
    def words(self) -> str:
        if self.setting not in _NAMES:
            return f"The daily cap of {self.amount(self.cap)} is reached: GREENLOOP_DAILY_USD, on the worker. {_DAILY}"
        source = "given for this run" if self.is_given else f"[budget] {self.setting} in {FILE}"
        name, source = (
            ("the worker's own limit", _variable(self.setting))
            if self.is_the_workers
            else (_NAMES[self.setting], source)
        )
        said = f"The next model call would pass {name}, which is {self.amount(self.cap)} ({source})."
        if self.can_be_raised:
            return f"{said} It needs at least {self.amount(self.least)}."
        return f"{said} {limit_text(self.setting, self.most or 0)} Raise that where the worker runs."

    def amount(self, number: float) -> str:
        return amount(self.setting, number)


_DAILY = "Try again after midnight UTC, or once that is raised."


def binding_cap(session: Session, run: Session | None, worker: Environment | None) -> BindingCap | None:
    """`worker` is the environment of the worker that would go on with it, where that is known."""
    if not (run and run.board and session.hold and (short := session.hold.shortfall)):
        return None
    options = run.board.orders
    asked = (dict(options.settings.budget) if options.settings else {}) | options.caps
    # In a fleet, the worker that prepared the run may have a lower limit than the one that found it spent.
    was_cut = short.cap == short.most or ((asked.get(short.setting) or 0) > short.cap and not is_preparing(run))
    most = worker.most_for(run.spec.outside).get(short.setting) if worker else short.cap if was_cut else short.most
    least = math.ceil(short.needed) if short.setting == "tokens" else math.ceil(round(100 * short.needed, 6)) / 100
    return BindingCap(short.setting, short.cap, least, most, short.setting in options.caps, was_cut)


def amount(setting: str, number: float) -> str:
    return f"{number:,.0f} tokens" if setting == "tokens" else f"${number:,.2f}"


def limit_text(setting: str, most: float) -> str:
    return f"The worker allows at most {amount(setting, most)} ({_variable(setting)})."


def _variable(setting: str) -> str:
    return f"GREENLOOP_MAX_{setting.upper()}"
