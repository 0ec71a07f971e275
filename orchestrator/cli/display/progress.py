"""A run's progress on standard error: a line for each step and, on a terminal, a live panel beneath them."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from orchestrator.cli.display.missing_workers import UNSERVED_SECONDS, unserved_warning
from orchestrator.cli.display.output import warn
from orchestrator.cli.display.proposal_prompt import ask_about
from orchestrator.cli.display.typed_line import TypedLine, key_by_key
from orchestrator.client.client import Client
from orchestrator.core import tasklist
from orchestrator.core.endings import Call
from orchestrator.core.estimate import Estimate
from orchestrator.core.events import Started, StepCompleted
from orchestrator.core.plans import questions_in
from orchestrator.core.proposals import OrchestratorProposal, ProposalResponse
from orchestrator.core.session import Session
from orchestrator.core.settings import FILE, INSTRUCTION_FILES
from orchestrator.core.text import duration, one_line, plural, printable
from orchestrator.core.workflow.actions import CURATOR
from orchestrator.runs.request import RunRequest
from orchestrator.views.costs import estimate_run
from orchestrator.views.session import calls_of, is_outdated
from orchestrator.views.usage import usage
from orchestrator.views.watch import POLL_SECONDS, SessionEvent, Watcher, describe_event
from orchestrator.workflows import escalation_steps

_BAD = ("error", "fail", "tests-fail", "conflict", "tests-conflict", "dispute", "failed", "not-green", "unreviewed")
_DOING = {"prepare": "reading the repository", "baseline": "setting up, and running the tests on the base"}
IN_A_BROWSER = "To watch in a browser, open the link that `greenloop serve` prints."


class Progress:
    def __init__(self, client: Client, watcher: Watcher, request: RunRequest) -> None:
        self._store, self._watcher, self._request = client.store, watcher, request
        self._began = self._checked_workers_at = time.monotonic()
        self._began_in_store = client.store.now()
        """The same moment by the clock that events are dated with."""
        self._live: Live | None = None
        self._usd = 0.0
        self._question: list[Text] = []
        self._client = client
        self._spinner = Spinner("dots")
        self._introduced, self._titled = False, ""
        self.estimate: Estimate | None = None
        self._owes_estimate = False
        self._unserved: list[str] = []
        self._attempts: dict[str, int] = {}

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            self._live = Live(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    def ask(self, proposal: OrchestratorProposal, meanwhile: Callable[[], None]) -> ProposalResponse | None:
        """Asks about a proposal beneath the live panel, and calls `meanwhile` again and again until it is answered.

        Returns None if it is left for later, or is answered elsewhere.
        """
        assert self._live
        live, console, line = self._live, self._live.console, TypedLine()
        title = one_line(self._watcher.tasks[proposal.session].spec.title, 100)

        def read(prompt: str) -> str:
            # A dumb terminal shows no live panel, and echoes the keys itself.
            if not console.is_interactive:
                console.print(Text(prompt))
            drawn = None
            while (typed := line.poll(POLL_SECONDS)) is None:
                self._question = _question(title, prompt, line.text, console)
                if drawn != line.text:
                    drawn = line.text
                    live.update(self._live_panel(), refresh=True)
                meanwhile()
                if not self._is_open(proposal):
                    raise EOFError
            self._question = []
            live.update(self._live_panel())
            self._line(prompt + typed)
            return typed

        try:
            with key_by_key() if console.is_interactive else nullcontext():
                response = ask_about(proposal, title, console, read)
        finally:
            self._question, self._titled = [], ""
            live.update(self._live_panel())
        if self._is_open(proposal):
            return response
        self._line(f'"{title}" no longer waits for this answer.', "yellow")
        return None

    def _is_open(self, proposal: OrchestratorProposal) -> bool:
        task = self._watcher.tasks.get(proposal.session)
        return bool(task and task.proposal and task.proposal.id == proposal.id)

    def show(self, session_events: list[SessionEvent]) -> None:
        if session_events or self._live:
            self._usd = usage(self._store, self._watcher.root.id)["usd"]
        # From the whole history, as an earlier command may have seen the step hand over.
        tasks = {each.session.id for each in session_events if each.session.run}
        called = {id: calls_of(self._store, id) for id in tasks}
        for session_event in session_events:
            self._print_event(session_event, called.get(session_event.session.id, {}))
        if time.monotonic() - self._checked_workers_at > UNSERVED_SECONDS:
            self._checked_workers_at, unserved = time.monotonic(), self._client.unserved()
            if unserved and unserved != self._unserved:
                self._line(unserved_warning(unserved), "yellow")
            self._unserved = unserved
        if self._live:
            self._live.update(self._live_panel())

    def _print_event(self, session_event: SessionEvent, called: dict[str, Call]) -> None:
        session, event = session_event.session, session_event.event
        ending = event.ending if isinstance(event, StepCompleted) else None
        if isinstance(event, Started) and session.run:
            self._title(session)
        call = called.get(event.token) if isinstance(event, StepCompleted) else None
        if call and ending and ending.kind == "verdict":
            return
        described = describe_event(event)
        # What stops the run is said once, at the end.
        if described is None or (ending and ending.kind == "fault" and ending.final):
            return
        step, note = (CURATOR, described[1]) if call and call.agent == CURATOR else described
        if session.board and ending and ending.kind == "verdict":
            if step == "baseline" and not self._introduced:
                self._introduce(note)
            elif ending.outcome == "nothing-open" and not self._introduced:
                self._introduced = True
                for warning in self._request.warnings:
                    self._line(warning, "yellow")
            # A new run learns how many tasks are open when it first picks some.
            if self._owes_estimate and session.board.open and (step == "pick" or session.board.flights):
                self._estimate(session, session.board.open)
            return
        self._title(session)
        if ending and ending.kind == "snooze" and ending.question and questions_in(ending.question[1]):
            note = "It has questions."
        if ending and ending.kind == "verdict" and session.spec.workflow.step(step).action == "write-code":
            self._attempts[session.id] = attempt = self._attempts.get(session.id, 0) + 1
            step += f" #{attempt}" if attempt > 1 else ""
        width = max(map(len, session.spec.workflow.steps))
        bad = ending is None or ending.kind != "verdict" or ending.outcome in _BAD
        stamp = f"{duration(event.at - self._began_in_store):>7}  ${self._usd:<5.2f}"
        self._line(
            f"{stamp} {step:<{width}} {one_line(note, 160)}", "yellow" if bad else "green" if step == "land" else None
        )

    def _introduce(self, baseline: str) -> None:
        """Prints the run's warnings and its heading.

        That waits for the baseline to pass, so that bad input gets its one line and nothing else.
        """
        self._introduced, request, run = True, self._request, self._watcher.root
        for warning in (*request.warnings, *run.notices):
            self._line(warning, "yellow")
        sent = {FILE, *INSTRUCTION_FILES, request.list_path, *request.orders.protected, *request.orders.specs}
        changed = request.checkout.uncommitted() if request.checkout else []
        if unseen := [path for path in changed if not any(each and each.startswith(path) for each in sent)]:
            self._line(
                f"Work starts from HEAD, without {plural(len(unseen), 'uncommitted change')} ({unseen[0]}).",
                "yellow",
            )
        for task in _outdated(self._watcher.tasks.values(), request.text):
            self._line(
                f'"{one_line(task.spec.title, 60)}" was edited after it began, and goes on with the old text. '
                f"To start it again: greenloop cancel {task.id}",
                "yellow",
            )
        self._line(f"Run {run.id}: {request.title} onto {run.spec.branch}. {baseline}")
        self._line(IN_A_BROWSER)
        self._owes_estimate = request.orders.workflow.lands and not request.orders.task and not run.end

    def _estimate(self, run: Session, tasks: int) -> None:
        self._owes_estimate, self.estimate = False, estimate_run(self._store, run, tasks)
        self._line(self.estimate.text)
        if self.estimate.warning:
            self._line(self.estimate.warning, "yellow")

    def _title(self, session: Session) -> None:
        if session.run and self._titled != session.id:
            self._titled = session.id
            self._line(f"\n{one_line(session.spec.title, 100)}  [{session.id}]", "cyan")

    def _line(self, text: str, colour: str | None = None) -> None:
        if self._live:
            self._live.console.print(Text(printable(text), style=colour or ""))
        else:
            warn(text)

    def _live_panel(self) -> Group:
        assert self._live
        run, usd = self._watcher.root, self._usd
        rows = [
            Text(printable(f"  {_task_line(task)}"), no_wrap=True, overflow="ellipsis")
            for task in self._watcher.tasks.values()
        ]
        cap = f" of ${run.context.settings.budget.usd:.2f}" if run.context else ""
        doing = (
            _DOING.get(run.visit.step if run.visit else "")
            or f"{plural(run.board.open if run.board else 0, 'task')} open"
        )
        self._spinner.text = Text(
            f"{doing} · {duration(time.monotonic() - self._began)} · ${usd:.2f}{cap}", style="dim"
        )
        # What does not fit the screen is cut from the bottom, which is where the question is.
        room = self._live.console.height // 2 - 4 if self._question else 20
        return Group(Text(), self._spinner, *rows[: max(0, min(room, 20))], *self._question)


def _question(title: str, prompt: str, typed: str, console: Console) -> list[Text]:
    """The lines that ask: the task's title, then the prompt with as much of the answer's end as fits, and a cursor."""
    fits = max(console.width * (console.height // 4) - len(prompt), 20)
    asking = Text.assemble((prompt, "bold"), printable(typed[-fits:]), (" ", "reverse"))
    return [Text(), Text(printable(title), style="yellow", no_wrap=True, overflow="ellipsis"), asking]


def _outdated(tasks: Iterable[Session], text: str | None) -> Iterator[Session]:
    """The tasks that go on with text that has since been edited.

    One that has escalated is left out, as it takes the new text when it starts again.
    """
    details = {task.key: task.details for task in tasklist.read(text).tasks} if text else {}
    return (
        task
        for task in tasks
        if task.visit and task.visit.step not in escalation_steps() and is_outdated(task, details)
    )


def _task_line(task: Session) -> str:
    attempt = task.counters.get("retries", task.counters.get("fixes", 0)) + 1
    doing = f"{task.agent}, attempt {attempt}" if task.status == "running" else task.status
    return f"{one_line(task.spec.title, 60)} · {doing} · {duration(time.time() - task.created)}"
