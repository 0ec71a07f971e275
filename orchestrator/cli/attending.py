"""Stays with a run: shows its progress, sends the user's edits, and asks what needs asking."""

import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from orchestrator.cli import closing
from orchestrator.cli.asking import cli_prompt
from orchestrator.cli.output import emit, say, warn
from orchestrator.cli.progress import IN_A_BROWSER, Progress
from orchestrator.cli.taking import Taking
from orchestrator.client import Client
from orchestrator.core.autonomy import AutonomyLevel
from orchestrator.core.errors import InputError, Refused
from orchestrator.core.settings import FILE, INSTRUCTION_FILES
from orchestrator.service import pull_request
from orchestrator.service.orders import Errand
from orchestrator.service.report import BAD_INPUT, INTERRUPTED
from orchestrator.service.waiting import POLL_SECONDS
from orchestrator.service.watch import Watcher
from orchestrator.store.connection import OUTAGES


def attend(
    read_errand: Callable[[], Errand],
    modules: Sequence[str],
    json: bool,
    pr: bool = False,
    detach: bool = False,
    apply: bool = False,
) -> int:
    """Returns the exit status."""
    errand = read_errand()
    if pr and detach:
        raise InputError("--pr opens the pull request when the work ends, so it cannot go with --detach.")
    taking = Taking(errand.checkout, detach) if apply else None
    proposing = pull_request.check(errand.checkout) if pr else None
    if detach:
        with Client(modules=modules) as client:
            run = client.detach(errand)
        emit({"session": run.id, "branch": run.spec.branch}) if json else say(run.id)
        warn(f"The run goes on without this command, onto {run.spec.branch}. Follow it with: greenloop status {run.id}")
        warn(IN_A_BROWSER)
        return 0
    for name in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # nohup ignores SIGHUP, and means it.
        if name != signal.SIGHUP or signal.getsignal(name) != signal.SIG_IGN:
            signal.signal(name, _interrupt)
    with Client(modules=modules) as client:
        id, interrupted = None, False
        try:
            with client.running(errand) as watcher, Progress(client, watcher, errand) as progress:
                id = watcher.root.id
                _follow(client, watcher, progress, Edits(read_errand, errand))
        except KeyboardInterrupt:
            interrupted = True
        report = client.report(id) if id else None
    if report is None or interrupted:
        warn("\nStopped. Run the same command to go on from here.")
        if json:
            emit(report.document() if report else {"error": "Interrupted."})
        return INTERRUPTED
    closing.tell(report, json, apply)
    address = pull_request.open_once(proposing, report) if proposing and not report.problem else None
    taken = taking.take(report, json) if taking else {}
    if json:
        emit(report.document() | ({"pull_request": address} if pr else {}) | taken)
    elif address:
        say(f"Pull request:   {address}")
    return BAD_INPUT if "error" in taken else report.exit_status


class Edits:
    """Notices when the list or the settings are saved."""

    def __init__(self, read: Callable[[], Errand], errand: Errand) -> None:
        self._read, self.errand = read, errand
        names = [FILE, *INSTRUCTION_FILES, *filter(None, [errand.list_path]), *errand.orders.specs]
        self._files = [errand.checkout.root / name for name in names] if errand.checkout else []
        self._sent = self._seen = self._stamps()
        self._head = errand.checkout.git("rev-parse", "--symbolic-full-name", "HEAD") if errand.checkout else None

    def send(self, client: Client, run: str) -> None:
        # A file is read once it has been still for a round, as an editor may save in two writes.
        stamps, last = self._stamps(), self._seen
        self._seen = stamps
        if stamps == self._sent or stamps != last:
            return
        self._sent = stamps
        # Switching branches changes these files too, and is no edit.
        if self.errand.checkout and self.errand.checkout.git("rev-parse", "--symbolic-full-name", "HEAD") != self._head:
            return
        try:
            now = self._read()
        except InputError as error:
            warn(f"Your edit is not used: {error}", "yellow")
            return
        now = replace(now, orders=now.orders.but(base=self.errand.orders.base))
        client.update(run, self.errand, now)
        self.errand = now

    def _stamps(self) -> list[tuple[int, int] | None]:
        stamps: list[tuple[int, int] | None] = []
        for file in self._files:
            try:
                stat = file.stat()
                stamps.append((stat.st_mtime_ns, stat.st_size))
            except OSError:
                stamps.append(None)
        return stamps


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


def _interrupt(*_: object) -> None:
    # A second Ctrl-C must not cut short the stopping of the first.
    for name in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(name, signal.SIG_IGN)
    raise KeyboardInterrupt
