"""Chat's event loop: feeds events to the state machine, and performs the actions that come out."""

import sys
import time
from contextlib import suppress
from typing import Any, Protocol, assert_never

from orchestrator.checkout.apply import unproven
from orchestrator.checkout.checkout import Checkout
from orchestrator.cli.chat import state_machine as machine
from orchestrator.cli.chat.answers import read_answer, says_stop
from orchestrator.cli.display.missing_workers import UNSERVED_SECONDS, unserved_warning
from orchestrator.cli.display.next_commands import commands_to_unblock
from orchestrator.cli.interrupts import interrupt_once
from orchestrator.client.client import Client
from orchestrator.core.errors import InputError, Refused
from orchestrator.core.session import Session
from orchestrator.core.text import duration, one_line
from orchestrator.runs import chat as chat_sessions
from orchestrator.views.fleet import ORCHESTRATOR
from orchestrator.views.listing import latest_from_chat
from orchestrator.views.run import ALL_DONE, INTERRUPTED, STUCK, WAITING
from orchestrator.views.session import summary, timing_and_summary, why
from orchestrator.views.watch import Watcher

POLL_SECONDS, ANSWER_POLL_SECONDS = 0.1, 0.02
PATIENCE_SECONDS = 90
LONGEST_UTTERANCE = 50_000


class Person(Protocol):
    """The user's side of the conversation: a keyboard, or a voice."""

    live: bool
    """True if a person is there, and false for piped lines or recordings."""

    def listen(self, seconds: float) -> str | None:
        """The next utterance, if one comes in time. Raises EOFError when there will be no more."""

    def tell(self, text: str) -> None: ...


class Chat:
    def __init__(self, client: Client, checkout: Checkout, person: Person) -> None:
        self._client, self._store, self._checkout, self._person = client, client.store, checkout, person
        self._state = machine.ChatState()
        self._status = ALL_DONE
        self._own: set[str] = set()
        """The sessions to cancel when chat exits, so that none goes on unseen."""
        self._checked_workers_at, self._missing = time.monotonic(), ""
        self._told_notices: set[str] = set()

    def run(self) -> int:
        interrupt_once()
        try:
            self._client.start_engine()
            self._greet()
            with suppress(EOFError):
                while True:
                    self._listen()
            self._await_work()
            if self._state.request:
                self._person.tell("There was no answer, so nothing was started.")
                return self._status or WAITING
            return self._status
        except KeyboardInterrupt:
            return INTERRUPTED
        finally:
            for id in self._own:
                with suppress(Refused, InputError):
                    self._client.cancel(id)
            if self._state.running in self._own:
                print(f"\nSession {self._state.running} was cancelled.", file=sys.stderr)

    def _greet(self) -> None:
        last = self._latest()
        if last and last.status == "running":
            self._client.adopt([last.id])
            self._state = machine.ChatState(machine.ChatPhase.EXECUTOR_RUNNING, last.id)
            self._person.tell(f"Session {last.id} is still running: {last.spec.title}")
        elif self._person.live:
            self._person.tell("What would you like done?")

    def _listen(self) -> None:
        self._poll_work()
        if (text := self._person.listen(POLL_SECONDS)) is None:
            return
        if len(text) > LONGEST_UTTERANCE:
            self._person.tell(f"That is longer than {LONGEST_UTTERANCE:,} characters. Put it in a file, and name that.")
            return
        # An answer that was written beforehand is to a question that is put only when the work has ended.
        if not self._person.live and self._state.request and read_answer(text) and not says_stop(text):
            self._await_work()
        self._dispatch(machine.Heard(text))

    def _await_work(self) -> None:
        while self._poll_work():
            time.sleep(POLL_SECONDS)

    def _poll_work(self) -> bool:
        """True while the work still runs. If it has just ended, the person is told."""
        if (id := self._state.running) is None:
            return False
        self._client.check_engine()
        if self._client.session(id).status == "running":
            if time.monotonic() - self._checked_workers_at > UNSERVED_SECONDS:
                self._checked_workers_at, missing = time.monotonic(), unserved_warning(self._client.unserved())
                if missing and missing != self._missing:
                    self._person.tell(missing)
                self._missing = missing
            return True
        watcher = Watcher(self._store, id, float("inf"))
        watcher.poll()
        if not watcher.settled:
            return True
        self._own.discard(id)
        session = watcher.root
        self._status = {"done": ALL_DONE, "cancelled": ALL_DONE, "stuck": STUCK, "failed": STUCK}.get(
            session.status, WAITING
        )
        self._dispatch(machine.WorkEnded(self._outcome_text(session), self._earlier(session)))
        return False

    def _latest(self) -> Session | None:
        return latest_from_chat(self._store, str(self._checkout.root))

    def _dispatch(self, event: machine.ChatEvent) -> None:
        self._state, actions = machine.converse(self._state, event)
        for action in actions:
            try:
                result = self._perform(action)
            except InputError as error:
                result, self._status = machine.Told(str(error)), STUCK
            if result:
                self._dispatch(result)

    def _perform(self, action: machine.ChatAction) -> machine.ChatEvent | None:
        match action:
            case machine.Say(text):
                self._person.tell(text)
                return None
            case machine.AskRouter(text):
                return self._route(text)
            case machine.StartWork(request, resume):
                started, listed = chat_sessions.launch(
                    self._store, self._checkout, request.text, request.executor, resume
                )
                if resume and not (earlier := self._client.session(resume)).end and not earlier.board:
                    # It is held up, and must not wake later to do the same work again.
                    with suppress(Refused):
                        self._client.cancel(resume)
                self._own.add(started.spec.id)
                return machine.Launched(self._client.begin(started, listed))
            case machine.Summarize(id):
                return machine.Told(self._summarize(id))
            case machine.Cancel(id):
                if id is None:
                    return machine.Told(self._cancel_held())
                with suppress(Refused):
                    self._client.cancel(id)
                self._await_work()
                return None
            case _:
                assert_never(action)

    def _cancel_held(self) -> str:
        last = self._latest()
        if last and last.status in ("waiting", "paused"):
            with suppress(Refused):
                self._client.cancel(last.id)
                self._status = ALL_DONE
                return f"Session {last.id} was {last.status}, and is cancelled."
        return machine.NOTHING_RUNS

    def _route(self, text: str) -> machine.Routed:
        last = self._latest()
        earlier = self._earlier(last) if last else None
        said = self._ask("router", text, earlier=earlier and earlier.summary, running=bool(self._state.running))
        for notice in said.get("price_notices", ()):
            if notice not in self._told_notices:
                self._told_notices.add(notice)
                self._person.tell(notice)
        request = machine.ChatRequest(said["request"], said["executor"]) if said["intent"] == "launch" else None
        return machine.Routed(said["intent"], request, earlier, said.get("obstacle", ""))

    def _summarize(self, id: str) -> str:
        session = self._client.session(id)
        took = duration(timing_and_summary(self._store, session)["duration_secs"])
        if session.status == "running":
            known = f"Session {id} has been running for {took}."
        else:
            known = f"Nothing is running. Session {id} is {session.status} after {took}."
        try:
            return f"{known} {self._ask('summary', session.spec.title, session=id)['summary']}"
        except InputError as error:
            return f"{known} There is no summary. {error}"

    def _ask(self, workflow: str, text: str, **input: Any) -> dict[str, Any]:
        started = chat_sessions.question(self._checkout, workflow, text, **input)
        self._own.add(started.spec.id)
        id, deadline = self._client.begin(started), time.monotonic() + PATIENCE_SECONDS
        missing = ""
        while (session := self._client.session(id)).status == "running" and time.monotonic() < deadline:
            self._client.check_engine()
            if self._store.now() - session.updated > UNSERVED_SECONDS:
                awaited = [role for role in self._client.unserved() if role in (session.agent, ORCHESTRATOR)]
                if missing := unserved_warning(awaited):
                    break
            time.sleep(ANSWER_POLL_SECONDS)
        if not session.end:
            with suppress(Refused):
                self._client.cancel(id)
        self._own.discard(id)
        if session.status == "done":
            return session.data
        if missing and session.agent == "claude":
            return session.data | {"obstacle": f"{missing} (it needs pip install '.[claude]' and bubblewrap)."}
        if session.hold:
            raise InputError(one_line(session.hold.reason, 600))
        raise InputError(missing or "The model gave no answer in time.")

    def _earlier(self, session: Session) -> machine.Earlier:
        said = one_line(summary(self._store, session), 160)
        said = said if session.status == "done" else f"{said} ({session.status})"
        return machine.Earlier(session.id, said, self._store.now() - session.updated)

    def _outcome_text(self, session: Session) -> str:
        known = timing_and_summary(self._store, session)
        lines = [f"Session {session.id} is {session.status} after {duration(known['duration_secs'])}."]
        if session.status == "done":
            lines[0] += f" {known['summary']}"
        elif session.status != "cancelled":
            tasks = self._client.report(session.id).tasks if session.board else []
            for each in [task.session for task in tasks if task.session and task.status != "done"] or [session]:
                lines += [one_line(why(each), 600)]
                lines += [commands_to_unblock(each)] if session.board else []
        if not session.board:
            lines += [f"Left out: {each.path} ({each.reason})." for each in session.work.guard_blocks[:10]]
        if session.run_data.landed:
            proof = "proven by tests" if session.board else "not proven by tests"
            if session.board and session.spec.branch and unproven(self._checkout, session.spec.branch):
                proof += ", on top of earlier work that is not"
            lines.append(f"The work is on the branch {session.spec.branch}, {proof}.")
        elif session.status == "done":
            lines.append("No file was changed.")
        elif not session.board:
            lines.append('To go on from where it stopped, ask again and answer "continue".')
        return "\n".join(filter(None, lines))
