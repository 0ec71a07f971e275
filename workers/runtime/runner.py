"""The life cycle of an attempt on a worker: claim, renew the lease, perform, complete."""

import errno
import os
import random
import tempfile
import threading
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import structlog
from pydantic_core import PydanticSerializationError
from redis import RedisError

from orchestrator.core.endings import Ending, Fault, Snooze, Verdict
from orchestrator.core.errors import InputError
from orchestrator.core.text import clip
from orchestrator.core.workflow.actions import action_named
from orchestrator.store import attempt as attempts
from orchestrator.store import keys
from orchestrator.store.attempt import Attempt, Completion, Superseded
from orchestrator.store.claims import Claims, FreeSlots
from orchestrator.store.connection import DedicatedStore, Store
from orchestrator.store.crash_points import crash_point
from workers.files import check_room
from workers.git.git import STOP, GitError
from workers.runtime.capacity import LARGEST_BATCH
from workers.step import caches
from workers.step.context import Interrupted, Machine, StepContext
from workers.step.redaction import redact
from workers.steps import find_action

SUSPECT_AFTER_FAULTS = 3
TOOL_RETRIES = 2
HAND_BACK_SECONDS = 5
SETTLE_SECONDS = 0.4
log = structlog.get_logger()


class StepRunner:
    def __init__(self, store: Store, machine: Machine) -> None:
        self._store, self._machine = store, machine
        self._lease, self._engine = machine.environment.lease_seconds, machine.environment.engine
        self.claims, self._line = Claims(store, self._lease), DedicatedStore(store)
        self.active: set[Attempt] = set()
        self.claimed: dict[tuple[str, str], Attempt] = {}
        """The attempts that Celery has yet to start.

        Their leases are not renewed, so one that it drops is not held for ever.
        """
        self._finished: dict[Attempt, Completion] = {}
        self._suspect, self._writing, self._claiming = threading.Lock(), threading.Lock(), threading.Lock()

    @property
    def held(self) -> set[Attempt]:
        return {*self.claimed.copy().values(), *self.active.copy()}

    def claim(self, room: FreeSlots) -> list[Attempt]:
        """Claims attempts, each of which this worker must then `run`."""
        if self._engine:
            room = {tuple(keys.route(agent, self._engine) for agent in agents): most for agents, most in room.items()}
        with self._claiming:
            claimed = self.claims.take(room)
            for attempt in claimed:
                self.claimed[attempt.session.id, attempt.token] = attempt
        return claimed

    def run(self, session: str, token: str) -> str:
        """Performs a claimed attempt and stores its ending. Returns a word for Flower to show."""
        self.active.add(attempt := self.claimed[session, token])
        del self.claimed[session, token]
        crash_point("step-claimed")
        try:
            ending = self._ending(step := StepContext(attempt, self._machine))
            crash_point("step-finished")
            try:
                self._finished[attempt] = attempt.completion(ending)
            except PydanticSerializationError as error:
                # One that cannot be stored is this step's fault, and is not to pass for a lost worker.
                self._finished[attempt] = attempt.completion(ending := _crashed(step, error))
        except BaseException as error:
            self.active.discard(attempt)
            if isinstance(error, Superseded):
                return "superseded"
            raise
        self._store_finished()
        return ending.outcome if ending.kind == "verdict" else ending.kind

    def _store_finished(self) -> None:
        """Stores finished attempts by group commit: one thread at a time writes all that have finished."""
        while self._finished and self._writing.acquire(blocking=False):
            batch = list(self._finished)[:LARGEST_BATCH]
            try:
                _complete(self._line, [self._finished[attempt] for attempt in batch])
            finally:
                self.active.difference_update(batch)
                for attempt in batch:
                    del self._finished[attempt]
                self._writing.release()

    def heartbeat(self) -> None:
        if active := list(self.active):
            attempts.renew(self._store, active, self._lease)

    def hand_back(self) -> None:
        """Stores what is finished, gives up the rest, and claims no more, so that nobody has to wait for a lease."""
        self._claiming.acquire()
        held, finished = list(self.held), self._finished.copy()
        for attempt in held:
            attempt.stop.set()
        completions = [finished.get(attempt) or attempt.completion(Snooze(why="shutdown")) for attempt in held]
        for at in range(0, len(completions), LARGEST_BATCH):
            _complete(self._store, completions[at : at + LARGEST_BATCH])
        # A model call that is given up settles for less than its reservation, if the process lives to do it.
        deadline = time.monotonic() + SETTLE_SECONDS
        while self.active and time.monotonic() < deadline:
            time.sleep(0.01)

    def _ending(self, step: StepContext) -> Ending:
        if self._machine.draining.is_set():
            return Snooze(why="shutdown")
        # A session that has moved to another engine may have left a message in this one's queue.
        if step.session.halted or step.session.engine != self._engine:
            return Snooze(why="pause")
        if step.attempt.visit.faults < SUSPECT_AFTER_FAULTS:
            return self._perform(step)
        # A step that kills its worker takes its neighbours with it, so those that keep being lost run one at a time.
        if not self._suspect.acquire(blocking=False):
            reason = "This step keeps failing or losing its worker, so it waits until no other such step is running."
            return Snooze(why="backoff", reason=reason, seconds=self._lease * random.uniform(0.1, 0.3))
        try:
            self._await_other_suspects(step.attempt)
            return self._perform(step)
        finally:
            self._suspect.release()

    def _await_other_suspects(self, mine: Attempt) -> None:
        """Waits until this worker has handed back its other steps that keep being lost, as those come back together."""
        deadline = time.monotonic() + HAND_BACK_SECONDS
        while time.monotonic() < deadline and not mine.stop.wait(0.01):
            if all(other is mine or other.visit.faults < SUSPECT_AFTER_FAULTS for other in self.held):
                return

    def _perform(self, step: StepContext) -> Ending:
        STOP.set(step.attempt.stop)
        action = (step.attempt.visit.call or step.definition).action
        try:
            if not step.spec.repo:
                return step.perform(find_action(action))
            folders = (self._machine.environment.cache, Path(tempfile.gettempdir()))
            check_room(*folders)
            with caches.using(self._machine.environment, step.spec.repo):
                ending = step.perform(find_action(action))
            check_room(*folders)
            return ending.but(final=True) if step.attempt.is_futile else ending
        except Interrupted as interrupted:
            return interrupted.ending
        except InputError as error:
            return Fault(reason=_storable(str(error)), final=True)
        except Exception as error:
            return _crashed(step, error)


def _crashed(step: StepContext, error: Exception) -> Ending:
    """The ending of a step that raised an unexpected error."""
    reason = clip(_storable(f"{type(error).__name__}: {error}"), 3000)
    log.error(
        "A step crashed",
        session=step.session.id,
        step=step.name,
        attempt=step.attempt.token,
        exception=_storable(traceback.format_exc()),
    )
    # git has no exit status for a full disk, and only quotes the system's error.
    if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT) or os.strerror(errno.ENOSPC) in reason:
        place = getattr(error, "filename", None) or step.machine.environment.cache
        return Fault(reason=_storable(f"The disk that holds {place} is full. Make room, and go on."), final=True)
    if isinstance(error, GitError):
        with suppress(OSError):
            step.clone.mend()
    visit = step.attempt.visit
    # An agent waits for this tool's result. Its journal would make the same call again after any retry.
    if visit.call and visit.faults >= TOOL_RETRIES and (note := action_named(visit.call.action).crash_note):
        return Verdict(outcome="success", note=f"{note} {reason}")
    return Fault(reason=reason)


def _complete(store: Store, completions: Sequence[Completion]) -> None:
    """Stores completions. One that Redis refuses is left to its lease, and the others are stored without it."""
    try:
        attempts.complete(store, completions)
    except RedisError as error:
        if len(completions) == 1:
            log.error("A step's result was refused", error=_storable(str(error)))
            return
        for completion in completions:
            _complete(store, [completion])


def _storable(text: str) -> str:
    """A message with its secrets redacted, and valid as UTF-8, which a file's name need not be."""
    return redact(text).encode(errors="replace").decode()
