"""What needs a person: one card for each thing that will not go on without one."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

from orchestrator.core.session import Session
from orchestrator.store import listing, sessions
from orchestrator.store.connection import Store
from orchestrator.store.environment import Environment
from orchestrator.views.branch import Branches
from orchestrator.views.budgets import BindingCap, binding_cap
from orchestrator.views.session import is_preparing, needs_a_person, why

MOST_READ = 500
"""How many sessions are read for the overview, of those that wait and of those that are stuck."""


@dataclass(frozen=True)
class Card:
    session: Session
    action: Literal["answer", "retry", "wake", "resume"]
    """What moves it on. `wake` tries a step again, whose cause for waiting may have gone."""
    status: str
    words: str
    cap: BindingCap | None = None
    run_is_paused: bool = False
    """True if a person has paused its run, so that an answer starts nothing."""


class Cards:
    """Makes cards for sessions. `stranded` are the jobs whose local engine has gone."""

    def __init__(self, store: Store, worker: Environment | None = None, stranded: Collection[str] = ()) -> None:
        self._store, self._worker, self._stranded = store, worker, stranded
        self.branches = Branches(store)

    def everywhere(self) -> tuple[list[Card], bool]:
        """The cards of all runs, newest first, and whether there are older sessions that were not read."""
        held, more_held = listing.page(self._store, MOST_READ, ["waiting", "failed", "paused"])
        stuck, more_stuck = listing.page(self._store, MOST_READ, ["stuck"], "task")
        # A drop that was refused has changed nothing, and its command has said so.
        ids = [each["id"] for each in (*held, *stuck) if not each["aside"] and each["workflow"] != "drop"]
        found = sessions.load_readable(self._store, [*ids, *self._stranded])[0].values()
        # A fix by hand that failed is mended in its worktree, and its task has a card of its own.
        cards = self.of(each for each in found if each.spec.workflow.name != "takeover")
        return cards, bool(more_held or more_stuck)

    def of(self, given: Iterable[Session]) -> list[Card]:
        """The cards of these sessions, with one for each cause."""
        newest = sorted({each.id: each for each in given}.values(), key=lambda each: -each.created)
        cards: dict[object, Card] = {}
        overtaken = set()
        for session in newest:
            if not (needs_a_person(session) or (session.status == "stuck" and not session.board)):
                continue
            if self.branches.settled(session):
                overtaken |= {session.run} if not session.end else set()
            elif not self._is_being_woken(session):
                cards.setdefault(_cause(session), self._held(session))
        answerable = {card.session.run or card.session.id for card in cards.values() if not card.session.end}
        halted = (self._halted(each, each.id in answerable, each.id in overtaken) for each in newest)
        return sorted([*filter(None, halted), *cards.values()], key=lambda card: card.session.end is not None)

    def _is_being_woken(self, task: Session) -> bool:
        run = self.branches.run_of(task) if task.hold and task.hold.kind != "person" else None
        return bool(run and run.status == "running" and is_preparing(run))

    def _held(self, session: Session) -> Card:
        run = self.branches.run_of(session) or session
        is_paused = run.paused and not run.command_ended and run is not session
        if session.proposal:
            return Card(session, "answer", session.status, why(session), None, is_paused)
        if session.status == "waiting" and session.hold and session.hold.kind != "person":
            cap = binding_cap(session, run, self._worker)
            return Card(session, "wake", session.status, cap.words if cap else why(session), cap)
        return Card(session, "retry", session.status, why(session), None, is_paused)

    def _halted(self, session: Session, has_a_card: bool, is_overtaken: bool) -> Card | None:
        """The card of a run that only has to be resumed, or of a task that was paused by itself."""
        run = self.branches.run_of(session)
        if session.end or (session.run and (session.status != "paused" or (run and run.paused))):
            return None
        if session.id in self._stranded:
            return Card(session, "resume", "paused", "Its worker has gone.")
        flights = session.board.flights.values() if session.board else ()
        if session.command_ended and (not has_a_card or any(each.status == "paused" for each in flights)):
            return Card(session, "resume", "paused", "The command that ran it has ended.")
        if session.paused_itself and not session.command_ended and not needs_a_person(session):
            return Card(session, "resume", "paused", "It was paused, and goes on when you resume it.")
        if is_overtaken and not has_a_card and session.status != "running":
            return Card(session, "resume", session.status, "It waits for a task that has been ticked since.")
        return None


def _cause(session: Session) -> object:
    """What two sessions share if one card stands for both: their run's budget, or their task."""
    spec = session.spec
    if session.run and session.hold and session.hold.kind == "budget":
        return session.run
    return (spec.repo, spec.branch, spec.task.key) if spec.task else (session.id,)
