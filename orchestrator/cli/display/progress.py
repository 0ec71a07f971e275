"""A run's progress on standard error: a line for each step and, on a terminal, a live panel beneath them."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Self

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from orchestrator.cli.display.missing_workers import UNSERVED_SECONDS, unserved_warning
from orchestrator.cli.display.output import warn
from orchestrator.client.client import Client
from orchestrator.core import tasklist
from orchestrator.core.endings import Call
from orchestrator.core.estimate import Estimate
from orchestrator.core.events import Started, StepCompleted
from orchestrator.core.plans import questions_in
from orchestrator.core.session import Session
from orchestrator.core.settings import FILE, INSTRUCTION_FILES
from orchestrator.core.text import duration, one_line, plural, printable
from orchestrator.core.workflow.actions import CURATOR
from orchestrator.runs.request import RunRequest
from orchestrator.views.costs import estimate_run
from orchestrator.views.session import calls_of, is_outdated
from orchestrator.views.usage import usage
from orchestrator.views.watch import SessionEvent, Watcher, describe_event
from orchestrator.workflows import escalation_steps

_BAD = ("error", "fail", "tests-fail", "conflict", "tests-conflict", "dispute", "failed", "not-green", "unreviewed")
_DOING = {"prepare": "reading the repository", "baseline": "setting up, and running the tests on the base"}
IN_A_BROWSER = "To watch in a browser, open the link that `greenloop serve` prints."


class Progress:
    def __init__(self, client: Client, watcher: Watcher, request: RunRequest) -> None:
        self._store, self._watcher, self._request = client.store, watcher, request
        self._began = self._checked_workers_at = time.monotonic()
        self._live: Live | None = None
        self._client = client
        self._spinner = Spinner("dots")
        self._introduced, self._titled = False, ""
        self.estimate: Estimate | None = None
        self._owes_estimate = False
        self._unserved: list[str] = []
        self._attempts: dict[str, int] = {}

    def __enter__(self) -> Self:
        if sys.stderr.isatty():
            # A new Live each time, as one that is restarted erases as many lines as it last drew.
            self._live = Live(console=Console(stderr=True), transient=True, redirect_stdout=False)
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._live.stop()

    @contextmanager
    def hidden(self) -> Iterator[None]:
        self.__exit__()
        yield
        self.__enter__()

    def show(self, session_events: list[SessionEvent]) -> None:
        usd = usage(self._store, self._watcher.root.id)["usd"] if session_events or self._live else 0
        # From the whole history, as an earlier command may have seen the step hand over.
        tasks = {each.session.id for each in session_events if each.session.run}
        called = {id: calls_of(self._store, id) for id in tasks}
        for session_event in session_events:
            self._print_event(session_event, usd, called.get(session_event.session.id, {}))
        if time.monotonic() - self._checked_workers_at > UNSERVED_SECONDS:
            self._checked_workers_at, unserved = time.monotonic(), self._client.unserved()
            if unserved and unserved != self._unserved:
                self._line(unserved_warning(unserved), "yellow")
            self._unserved = unserved
        if self._live:
            self._live.update(self._live_panel(usd))

    def _print_event(self, session_event: SessionEvent, usd: float, called: dict[str, Call]) -> None:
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
        stamp = f"{duration(time.monotonic() - self._began):>7}  ${usd:<5.2f}"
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
        self._owes_estimate = request.orders.workflow.lands and not request.orders.task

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

    def _live_panel(self, usd: float) -> Group:
        run = self._watcher.root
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
        return Group(Text(), self._spinner, *rows[:20])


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
