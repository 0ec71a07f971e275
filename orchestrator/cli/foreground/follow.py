"""Stays with a run: shows its progress, sends the user's edits, and asks what needs asking."""

import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from orchestrator.checkout.checkout import read_list
from orchestrator.cli.commands.apply import Taking
from orchestrator.cli.display import run_report
from orchestrator.cli.display.output import emit, say, warn
from orchestrator.cli.display.progress import IN_A_BROWSER, Progress
from orchestrator.cli.display.proposal_prompt import cli_prompt
from orchestrator.cli.interrupts import interrupt_once
from orchestrator.client.client import Client
from orchestrator.core.errors import InputError, Refused
from orchestrator.core.proposals import AutonomyLevel
from orchestrator.core.session import Session
from orchestrator.core.settings import FILE, INSTRUCTION_FILES
from orchestrator.forge import pull_request
from orchestrator.runs.request import RunRequest
from orchestrator.store.connection import OUTAGES
from orchestrator.views.run import BAD_INPUT, INTERRUPTED
from orchestrator.views.watch import POLL_SECONDS, Watcher


class Edits:
    """Notices when the list or the settings are saved."""

    def __init__(self, read: Callable[[], RunRequest], request: RunRequest) -> None:
        self._read, self.request = read, request
        names = [FILE, *INSTRUCTION_FILES, *filter(None, [request.list_path]), *request.orders.specs]
        self._files = [request.checkout.root / name for name in names] if request.checkout else []
        self._sent = self._seen = self._stamps()
        self._head = request.checkout.git("rev-parse", "--symbolic-full-name", "HEAD") if request.checkout else None

    def send(self, client: Client, run: str) -> None:
        # A file is read once it has been still for a round, as an editor may save in two writes.
        stamps, last = self._stamps(), self._seen
        self._seen = stamps
        if stamps == self._sent or stamps != last:
            return
        self._sent = stamps
        if self._has_switched():
            return
        try:
            now = self._read()
        except InputError as error:
            warn(f"Your edit is not used: {error}", "yellow")
            return
        now = replace(now, orders=now.orders.but(base=self.request.orders.base))
        client.update(run, self.request, now)
        self.request = now

    def list_is_unread(self) -> bool:
        """Whether the list has an edit that the run was not sent, as it came too late or could not be used."""
        checkout, path = self.request.checkout, self.request.list_path
        if not (checkout and path and (checkout.root / path).exists()) or self._has_switched():
            return False
        try:
            return read_list(checkout.root / path, path) != self.request.text
        except InputError:
            return True

    def _has_switched(self) -> bool:
        """Switching branches changes the files too, and is no edit."""
        checkout = self.request.checkout
        return bool(checkout and checkout.git("rev-parse", "--symbolic-full-name", "HEAD") != self._head)

    def _stamps(self) -> list[tuple[int, int] | None]:
        stamps: list[tuple[int, int] | None] = []
        for file in self._files:
            try:
                stat = file.stat()
                stamps.append((stat.st_mtime_ns, stat.st_size))
            except OSError:
                stamps.append(None)
        return stamps


def attend(
    read_request: Callable[[], RunRequest],
    modules: Sequence[str],
    json: bool,
    pr: bool = False,
    detach: bool = False,
    apply: bool = False,
) -> int:
    """Returns the exit status."""
    request = read_request()
    if pr and detach:
        raise InputError("--pr opens the pull request when the work ends, so it cannot go with --detach.")
    taking = Taking(request.checkout, detach) if apply else None
    proposing = pull_request.check(request.checkout) if pr else None
    if detach:
        with Client(modules=modules) as client:
            run = client.detach(request)
        warned = {"warnings": request.warnings} if request.warnings else {}
        emit({"session": run.id, "branch": run.spec.branch} | warned) if json else say(run.id)
        for notice in (*request.warnings, *run.notices):
            warn(notice, "yellow")
        goes_on = (
            f"The run goes on without this command, onto {run.spec.branch}. Follow it with: greenloop status {run.id}"
        )
        warn(_built_already(run) if request.once and run.end == "done" else f"{goes_on}\n{IN_A_BROWSER}")
        return 0
    interrupt_once()
    with Client(modules=modules) as client:
        id, interrupted, edits = None, False, Edits(read_request, request)
        try:
            with client.running(request) as watcher, Progress(client, watcher, request) as progress:
                id = watcher.root.id
                if request.once and watcher.root.end == "done":
                    warn(_built_already(watcher.root))
                _follow(client, watcher, progress, edits)
        except KeyboardInterrupt:
            interrupted = True
        report = client.report(id) if id else None
    if report is None or interrupted:
        warn("\nStopped. Run the same command to go on from here.")
        if json:
            emit(report.document() if report else {"error": "Interrupted."})
        return INTERRUPTED
    tip = report.run.data.get("tip")
    has_it = apply or bool(tip and request.checkout and request.checkout.holds("HEAD", tip))
    run_report.tell(report, json, has_it, edits.list_is_unread())
    address = pull_request.open_once(proposing, report) if proposing and not report.problem else None
    taken = taking.take(report, json) if taking else {}
    if json:
        emit(report.document() | ({"pull_request": address} if pr else {}) | taken)
    elif address:
        say(f"Pull request:   {address}")
    return BAD_INPUT if "error" in taken else report.exit_status


def _built_already(run: Session) -> str:
    return f"Run {run.id} has built {run.spec.title} as it stands, so nothing is spent. --again builds it anew."


def _follow(client: Client, watcher: Watcher, progress: Progress, edits: Edits) -> None:
    asked: set[str] = set()
    while True:
        with suppress(*OUTAGES):
            edits.send(client, watcher.root.id)
            progress.show(watcher.poll())
            proposals = [
                task.proposal for task in watcher.tasks.values() if task.proposal and task.proposal.id not in asked
            ]
            proposal = next((each for each in proposals if each.level is not AutonomyLevel.MANUAL), None)
            if proposal and sys.stdin.isatty() and sys.stderr.isatty():
                asked.add(proposal.id)
                with progress.hidden():
                    response = cli_prompt(proposal, watcher.tasks[proposal.session].spec.title)
                try:
                    if response:
                        # Twice, as an edit that was made while the question stood is first seen and then sent.
                        edits.send(client, watcher.root.id)
                        edits.send(client, watcher.root.id)
                        client.respond(proposal.id, response)
                except Refused as refused:
                    warn(str(refused))
                continue
            if watcher.settled:
                return
        client.check_engine()
        time.sleep(POLL_SECONDS)
