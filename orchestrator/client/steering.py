"""Steering for a server: each action also sets the work going, and says in words what came of it.

A command leaves that to the next `greenloop run`. A person at the dashboard has no such next step.
"""

from collections.abc import Mapping
from typing import NamedTuple

from orchestrator.client.client import Client
from orchestrator.core.decide import report_of
from orchestrator.core.errors import InputError, Refused
from orchestrator.core.events import ListChanged
from orchestrator.core.proposals import ProposalDecision, ProposalResponse
from orchestrator.core.session import Session
from orchestrator.core.text import one_line
from orchestrator.runs.paused_runs import edited_request
from orchestrator.runs.request import changed_options
from orchestrator.service.direct_decisions import decide_directly
from orchestrator.store import branches, sessions
from orchestrator.store.environment import Environment
from orchestrator.views.budgets import amount, binding_cap, limit_text


class Outcome(NamedTuple):
    session: Session
    message: str


class Steering:
    def __init__(self, client: Client) -> None:
        self._client, self._store = client, client.store

    @property
    def worker(self) -> Environment | None:
        """The environment of the worker that does what is started here. A fleet's is not known."""
        environment = self._client.environment
        return None if environment.redis_url else environment

    def respond(self, id: str, response: ProposalResponse) -> Outcome:
        asking = self._client.session(id.partition(".")[0])
        session = self._client.respond(id, response, marks=not self._run_of(asking).command_ended)
        if asking.proposal and asking.proposal.sets_aside:
            is_skipped = response.decision is not ProposalDecision.REJECTED
            said = (
                f"Skipped {_name(session)}: it is left to you." if is_skipped else f"{_name(session)} is planned again."
            )
            return self._going_on(session, said)
        if response.decision is ProposalDecision.REJECTED:
            return self._going_on(session, f"Rejected the proposal for {_name(session)}.")
        yours = " with your fix" if "fix" in (response.modified_action or {}) else ""
        return self._going_on(session, f"Approved {_name(session)}{yours}.")

    def retry(self, id: str, advice: str) -> Outcome:
        before = self._client.session(id)
        has_failed, run = before.status == "failed", self._run_of(before)
        said = f"Retrying {_name(before)}{' with your advice' if advice.strip() else ''}."
        is_its_own = branches.owner(self._store, run.spec) in (None, run.id)
        if before.spec.task and before.end and run.board and run.end == "cancelled" and is_its_own and not run.paused:
            # A retried task brings its run back, which must not go on to the rest of its list.
            self._client.pause(run.id)
            session = self._client.retry(id, advice)
            self._heard(self._client.session(run.id))
            self._client.resume(run.id, run.board.orders.but(within=before.spec.task.top_level))
            return Outcome(self._client.session(id), f"{said} The rest of its run stays cancelled.")
        session = self._client.retry(id, advice)
        if session.board and session.spec.list_path and session.end and not session.board.orders.task:
            # Its tasks have gone to the run that has the branch now.
            owner = self._client.session(branches.owner(self._store, session.spec) or id)
            return Outcome(session, self._going_on(owner, said).message)
        return self._going_on(session, said, has_failed)

    def resume(self, id: str, caps: Mapping[str, float]) -> Outcome:
        """Resumes a session, with its run. `caps` are new ones for that run, by their names in `[budget]`."""
        session = self._client.session(id)
        run = self._run_of(session)
        if session.end or run.end:
            raise Refused(f"{_name(session)} has ended ({session.end or run.end}), so there is nothing to resume.")
        self._check(run, caps)
        with_its_run = run.paused and run is not session
        if run is session or run.paused or caps or session.status in ("waiting", "failed"):
            # A new cap is for a task that waits, and says nothing of those that a person has paused.
            run = self._resume(run, caps, in_passing=bool(caps))
        else:
            self._client.resume(id)
        said = f"Resumed {_name(session)}{', and its run' * with_its_run}."
        if caps:
            new = " and ".join(amount(*cap) for cap in caps.items())
            said = f"The cap is now {new}, for this run. The work goes on."
        elif session.proposal:
            said += " It still waits for your answer."
        elif (cap := binding_cap(session, run, self.worker)) and run.board and (now := run.board.orders.settings):
            limits = (dict(now.budget).get(cap.setting, cap.cap), cap.most)
            if any(limit is not None and limit < cap.least for limit in limits) and cap.setting != "daily_usd":
                said = f"The cap is still below {cap.amount(cap.least)}, so {_name(session)} will wait again."
        return Outcome(self._client.session(id), said)

    def pause(self, id: str) -> Outcome:
        session = self._client.pause(id)
        if session.end:
            return Outcome(session, f"{_name(session)} has ended ({session.end}), so there is nothing to pause.")
        return Outcome(session, f"Paused {_name(session)}. A model call that is under way is finished and kept.")

    def cancel(self, id: str) -> Outcome:
        session = self._client.cancel(id)
        return Outcome(session, f"Cancelled {_name(session)}. What has landed stays.")

    def _going_on(self, session: Session, said: str, has_failed: bool = False) -> Outcome:
        """Resumes a run that only its command's end has paused, or that failed and so may have new settings."""
        run = self._heard(self._run_of(session))
        if run.paused and not run.command_ended:
            said += f" {'Its run' if session.run else 'It'} is paused, so nothing starts until you resume it."
        elif session.run and session.paused_itself:
            said += " It is paused, so nothing starts until you resume it."
        elif not run.end:
            try:
                if is_stopped := run.command_ended or bool(has_failed and run.board):
                    self._resume(run, {}, in_passing=True)
                said += " The work goes on." if is_stopped or not session.end else ""
            except InputError as error:
                said += f" Its run cannot go on yet: {error}"
        return Outcome(self._client.session(session.id), said)

    def _heard(self, run: Session) -> Session:
        """The run, once it knows of its retried tasks. One that has ended cannot be resumed before."""
        if run.board and run.end:
            for task in sessions.load_many(self._store, sessions.tasks_of(self._store, run.id)).values():
                if task.run == run.id and not task.end:
                    run = decide_directly(self._store, run.id, report_of(task))
        return run

    def _resume(self, run: Session, caps: Mapping[str, float], in_passing: bool) -> Session:
        if run.board is None:
            return self._client.resume(run.id)
        options = changed_options(run) or run.board.orders
        if edited := edited_request(self._store, run):
            options = edited.orders.but(until=options.until)
            decide_directly(self._store, run.id, ListChanged(), edited.text)
        options = options.with_caps(caps)
        return self._client.resume(run.id, None if options == run.board.orders else options, in_passing)

    def _check(self, run: Session, caps: Mapping[str, float]) -> None:
        if caps and run.board is None:
            raise InputError("Only a run takes a new cap.")
        held = sessions.load_many(self._store, run.board.flights).values() if caps and run.board else ()
        most = self.worker.most_for(run.spec.outside) if self.worker else {}
        for cap in filter(None, (binding_cap(each, run, self.worker) for each in held)):
            most |= {} if cap.most is None else {cap.setting: cap.most}
            if cap.can_be_raised and caps.get(cap.setting, cap.least) < cap.least:
                raise InputError(f"The next model call needs a cap of at least {cap.amount(cap.least)}.")
        for setting in caps.keys() & most.keys():
            if caps[setting] > most[setting]:
                raise InputError(limit_text(setting, most[setting]))

    def _run_of(self, session: Session) -> Session:
        return self._client.session(session.run) if session.run else session


def _name(session: Session) -> str:
    return f'"{one_line(session.spec.title or session.id, 60)}"'
