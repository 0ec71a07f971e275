"""Follows a run to its end: prints its progress, sends it the user's edits, and asks about its proposals."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from orchestrator.cli.commands.apply import ApplyAtEnd
from orchestrator.cli.display import run_report
from orchestrator.cli.display.output import emit, say, warn
from orchestrator.cli.display.progress import IN_A_BROWSER, Progress
from orchestrator.cli.foreground.edits import EditSender
from orchestrator.cli.foreground.setup_agent import mended
from orchestrator.cli.interrupts import interrupt_once
from orchestrator.client.client import Client
from orchestrator.core.errors import Refused
from orchestrator.core.estimate import Estimate
from orchestrator.core.proposals import AutonomyLevel
from orchestrator.core.session import Session
from orchestrator.runs.deliveries import going_on_from_origin
from orchestrator.runs.preview import open_tasks
from orchestrator.runs.request import RunRequest
from orchestrator.store.connection import OUTAGES
from orchestrator.views.costs import estimate_run
from orchestrator.views.run import BAD_INPUT, INTERRUPTED, RunReport
from orchestrator.views.watch import POLL_SECONDS, Watcher


def run_in_foreground(
    read_request: Callable[[], RunRequest],
    modules: Sequence[str],
    json: bool,
    detach: bool = False,
    apply: bool = False,
    again: str = "",
) -> int:
    """Starts or resumes a run, follows it unless `detach` is set, and returns the exit status.

    `again` is the command that goes on with it, where that is not the one in hand.
    """
    read_request = going_on_from_origin(read_request)
    request = read_request()
    applying = ApplyAtEnd(request.checkout, detach) if apply else None
    if os.environ.get("ANTHROPIC_MODEL") and os.environ.get("GREENLOOP_REDIS_URL") and not request.orders.model:
        warn("In a fleet, ANTHROPIC_MODEL counts where the workers run, and not here. Use --model.", "yellow")
    if detach:
        with Client(modules=modules) as client:
            run = client.detach(request)
            tasks = 0 if run.end else open_tasks(request)
            estimate = estimate_run(client.store, run, tasks) if tasks else None
        warned = {"warnings": request.warnings} if request.warnings else {}
        emit({"session": run.id, "branch": run.spec.branch} | warned | _document(estimate)) if json else say(run.id)
        if estimate:
            warn(estimate.text)
        for notice in (*request.warnings, *run.notices, *filter(None, [estimate.warning if estimate else None])):
            warn(notice, "yellow")
        goes_on = (
            f"The run goes on without this command, onto {run.spec.branch}. Follow it with: greenloop status {run.id}"
        )
        warn(_built_already(run) if request.once and run.end == "done" else f"{goes_on}\n{IN_A_BROWSER}")
        return 0
    interrupt_once()
    with Client(modules=modules) as client:
        report, interrupted, edits, estimate = follow_to_the_end(client, read_request, request)
        problem = report.problem if report and not interrupted else None
        if problem and (read := mended(client, read_request, edits.request, problem)):
            report, interrupted, edits, estimate = follow_to_the_end(client, read, read())
    if report is None or interrupted:
        return say_stopped(json, report, again)
    tip = report.run.run_data.tip
    has_it = apply or bool(tip and request.checkout and request.checkout.holds("HEAD", tip))
    run_report.print_report(report, json, has_it, edits.list_is_unread(), again)
    taken = applying.finish(report, json) if applying else {}
    if json:
        emit(report.document() | taken | _document(estimate))
    return BAD_INPUT if "error" in taken else report.exit_status


def say_stopped(json: bool, report: RunReport | None, again: str = "") -> int:
    warn(f"\nStopped. Run {f'`{again}`' if again else 'the same command'} to go on from here.")
    if json:
        emit(report.document() if report else {"error": "Interrupted."})
    return INTERRUPTED


class Followed(NamedTuple):
    """How following a run ended. There is no report if it was interrupted before it started."""

    report: RunReport | None
    interrupted: bool
    edits: EditSender
    estimate: Estimate | None


def follow_to_the_end(
    client: Client,
    read_request: Callable[[], RunRequest],
    request: RunRequest,
    on_move: Callable[[Session], None] = lambda run: None,
) -> Followed:
    """Starts or resumes a run, and shows its progress until it has ended, needs a person or is interrupted.

    `on_move` gets the run whenever its branch has moved.
    """
    id, interrupted, edits, progress = None, False, EditSender(read_request, request), None
    try:
        with client.running(request) as watcher, Progress(client, watcher, request) as progress:
            id = watcher.root.id
            if request.once and watcher.root.end == "done":
                warn(_built_already(watcher.root))
            _follow(client, watcher, progress, edits, on_move)
    except KeyboardInterrupt:
        interrupted = True
    return Followed(client.report(id) if id else None, interrupted, edits, progress.estimate if progress else None)


def _document(estimate: Estimate | None) -> dict[str, Any]:
    return {"estimate": estimate.document()} if estimate else {}


def _built_already(run: Session) -> str:
    return f"Run {run.id} has built {run.spec.title} as it stands, so nothing is spent. --again builds it anew."


def _follow(
    client: Client, watcher: Watcher, progress: Progress, edits: EditSender, on_move: Callable[[Session], None]
) -> None:
    asked, tip = set[str](), ""

    def keep_up() -> None:
        nonlocal tip
        edits.send(client, watcher.root.id)
        progress.show(watcher.poll())
        if watcher.root.context and tip != watcher.root.context.tip:
            tip = watcher.root.context.tip
            on_move(watcher.root)

    def while_asking() -> None:
        with suppress(*OUTAGES):
            keep_up()
        client.check_engine()

    while True:
        with suppress(*OUTAGES):
            keep_up()
            proposals = [
                task.proposal for task in watcher.tasks.values() if task.proposal and task.proposal.id not in asked
            ]
            proposal = next((each for each in proposals if each.level is not AutonomyLevel.MANUAL), None)
            if proposal and sys.stdin.isatty() and sys.stderr.isatty():
                asked.add(proposal.id)
                response = progress.ask(proposal, while_asking)
                try:
                    if response:
                        # Twice, as an edit that was saved just before the answer is first seen and then sent.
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
