"""`Client.wait`: waits for a session, and calls the user's callbacks in their own process."""

import time
from collections import defaultdict
from typing import TYPE_CHECKING, Any

from orchestrator.client.callbacks import ProposalAsker
from orchestrator.client.notices import Notices
from orchestrator.core.context.config import OnProposal, OrchestratorConfig, StepReader
from orchestrator.core.events import Configured
from orchestrator.core.proposals import OrchestratorState
from orchestrator.core.session import Session
from orchestrator.store import sessions

if TYPE_CHECKING:
    from orchestrator.client.client import Client


def state(client: "Client", id: str) -> OrchestratorState:
    """The session's state, in the terms of `Client.state`."""
    session = client.session(id)
    if session.end:
        return OrchestratorState.STOPPED
    if not session.paused:
        return OrchestratorState.RUNNING if session.status == "running" else OrchestratorState.IDLE
    working = any(each.at_work for each in (session, *tasks_in_flight(client, session)))
    return OrchestratorState.PAUSING if working else OrchestratorState.IDLE


class Waiter:
    """Waits for one session. It applies a config to the session, and calls that config's callbacks."""

    def __init__(self, client: "Client", id: str, config: OrchestratorConfig) -> None:
        self.config = config
        self._client, self._id = client, id
        self._sent: dict[str, Any] = {}
        self._readers: defaultdict[str, StepReader] = defaultdict(StepReader)

    def wait(self, timeout: float | None, on_proposal: OnProposal | None, notices: Notices) -> Session:
        client, deadline = self._client, None if timeout is None else time.monotonic() + timeout
        asker = ProposalAsker(client)
        while True:
            moved, seen = False, None
            self._send()
            for session_event in client.watch(self._id, deadline and max(deadline - time.monotonic(), 0)):
                # Events that were read together come with the same state.
                if session_event.session is not seen:
                    seen = session_event.session
                    notices.warn(seen.notices)
                    self._report_steps(seen)
                    moved |= asker.offer(seen, on_proposal or self.config.on_proposal)
                    moved |= self._send()
            if not moved:
                return client.session(self._id)

    def _send(self) -> bool:
        """Sends the config's overrides if they have changed, as a callback may change them. Returns True if it did."""
        overrides = self.config.overrides()
        if overrides == self._sent:
            return False
        session = self._client.request(self._id, Configured(curator=overrides))
        # The run tells its tasks only by way of the orchestrator, and until then they stand under the old ceiling.
        for task in tasks_in_flight(self._client, session):
            if session.overrides and (task.overrides is None or task.overrides.at < session.overrides.at):
                self._client.request(task.id, Configured(curator=session.overrides.curator))
        self._sent = overrides
        return True

    def _report_steps(self, session: Session) -> None:
        if on_step := self.config.on_step:
            reader = self._readers[session.id]
            for step in reader.read(sessions.journal(self._client.store, session.id, reader.entries_read)):
                on_step(step)


def tasks_in_flight(client: "Client", run: Session) -> list[Session]:
    return list(sessions.load_many(client.store, run.board.flights if run.board else ()).values())
