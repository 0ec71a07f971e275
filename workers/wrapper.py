"""What surrounds every step: claim, heartbeat, run, complete."""

import errno
from contextlib import suppress

import structlog

from orchestrator.core.endings import Ending, Fault, Snooze
from orchestrator.core.errors import InputError
from orchestrator.core.text import clip
from orchestrator.store import attempt as attempts
from orchestrator.store.attempt import Attempt, Superseded
from orchestrator.store.connection import Store
from workers.redaction import redact
from workers.step import Interrupted, Machine, Step
from workers.steps import find_action
from workers.workspace.git import GitError

log = structlog.get_logger()


class Runner:
    def __init__(self, store: Store, machine: Machine) -> None:
        self._store, self._machine = store, machine
        self._lease = machine.environment.lease_seconds
        self.active: set[Attempt] = set()

    def run(self, session: str, token: str, agent: str) -> str:
        """Returns a word for Flower to show."""
        attempt = attempts.claim(self._store, session, token, agent, self._lease)
        if attempt is None:
            return "stale"
        self.active.add(attempt)
        try:
            ending = self._ending(Step(attempt, self._machine))
            attempt.complete(ending)
        except Superseded:
            return "superseded"
        finally:
            self.active.discard(attempt)
        return ending.outcome if ending.kind == "verdict" else ending.kind

    def heartbeat(self) -> None:
        if active := list(self.active):
            attempts.renew(self._store, active, self._lease)

    def hand_back(self) -> None:
        """Gives up every attempt at once, so that nobody has to wait for its lease."""
        active = list(self.active)
        for attempt in active:
            attempt.stop.set()
        for attempt in active:
            attempt.complete(Snooze(why="shutdown"))

    def _ending(self, step: Step) -> Ending:
        if self._machine.draining.is_set():
            return Snooze(why="shutdown")
        if step.session.paused and not step.session.cancelling:
            return Snooze(why="pause")
        try:
            return find_action((step.attempt.visit.call or step.definition).action)(step)
        except Interrupted as interrupted:
            return interrupted.ending
        except InputError as error:
            return Fault(reason=redact(str(error)), final=True)
        except Exception as error:
            reason = clip(redact(f"{type(error).__name__}: {error}"), 3000)
            log.exception("A step crashed", session=step.session.id, step=step.name, attempt=step.attempt.token)
            if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or "No space left on device" in reason:
                return Fault(reason=f"The disk that holds {self._machine.environment.cache} is full.", final=True)
            if isinstance(error, GitError):
                with suppress(OSError):
                    step.clone.mend()
            return Fault(reason=reason)
