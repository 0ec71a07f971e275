"""Runs in the foreground that deal with a forge: `--pr`, `--pr-each`, `--issues`, and `do` with an issue."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from orchestrator.cli.commands.apply import ApplyAtEnd
from orchestrator.cli.display.output import emit, say, warn
from orchestrator.cli.display.run_report import print_report
from orchestrator.cli.foreground.follow import follow_to_the_end, run_in_foreground, say_stopped
from orchestrator.cli.interrupts import interrupt_once
from orchestrator.client.client import Client
from orchestrator.core.errors import InputError
from orchestrator.core.session import Session
from orchestrator.core.text import one_line
from orchestrator.runs import deliveries, issue_work
from orchestrator.runs.deliveries import Delivery, Read
from orchestrator.runs.hosted import Hosted
from orchestrator.runs.paused_runs import marking_request
from orchestrator.runs.publisher import Delivered, Publisher
from orchestrator.views.run import ALL_DONE, BAD_INPUT, STUCK, WAITING, RunReport
from orchestrator.views.session import has_given_up


@dataclass(frozen=True)
class OnForge:
    """What a command asks of the forge, beside one pull request."""

    pr_each: bool = False
    label: str | None = None
    issue: str | None = None
    """One issue's URL or number."""
    again: bool = False
    """True to take that issue though it is stuck."""


def run_or_deliver(
    read: Read, modules: Sequence[str], json: bool, pr: bool, detach: bool, apply: bool, asked: OnForge | None = None
) -> int:
    """Follows a run, or the runs that its issues and pull requests need, and returns the exit status."""
    if not (pr or asked):
        return run_in_foreground(read, modules, json, detach, apply)
    asked, checkout = asked or OnForge(), read().checkout
    if detach:
        raise InputError("A run that deals with GitHub pushes and comments as it goes, so it cannot go with --detach.")
    if apply and asked.pr_each:
        raise InputError("--apply merges one branch, so it cannot go with --pr-each.")
    applying = ApplyAtEnd(checkout, detach) if apply else None
    hosted, out = Hosted(checkout, pushes=pr or asked.pr_each), warn if json else say
    planned, refusals = _divide(hosted, read, asked)
    planned += _earlier_pull_requests(hosted, read, asked, planned)
    for refusal in refusals:
        warn(refusal, "yellow")
    delivered, estimates = list[Delivered](), dict[str, Any]()

    def perform(read: Read, on_move: Callable[[Session], None]) -> RunReport:
        report, interrupted, edits, estimate = follow_to_the_end(client, read, read(), on_move)
        if report is None or interrupted:
            raise KeyboardInterrupt
        has_it = apply or hosted.pushes or hosted.checkout.holds("HEAD", report.run.run_data.tip)
        print_report(report, json, has_it, edits.list_is_unread())
        estimates[report.run.id] = {"estimate": estimate.document()} if estimate else {}
        if hosted.pushes and client.is_local and os.environ.get("CI"):
            _mark_what_waits(client, report)
        return report

    interrupt_once()
    with Client(modules=modules) as client:
        try:
            for each in Publisher(hosted, client.store, perform, warn).deliver(planned):
                delivered.append(each)
                for task, why in each.left_out.items():
                    out(f"Not taken up:   {one_line(task, 100)}. {why}", "yellow")
                if each.pull_request:
                    out(f"Pull request:   {each.pull_request}")
        except KeyboardInterrupt:
            return say_stopped(json, None)
    if not any(each.reports or each.left_out for each in delivered):
        out("There is nothing to do.")
    last = delivered[0].report if delivered else None
    taken = applying.finish(last, json) if applying and last else {}
    if json:
        runs = [_document(each, hosted.pushes, estimates) for each in delivered]
        many = {"runs": runs, "tasks": [task for each in runs for task in each["tasks"]]}
        emit((many if asked.pr_each else runs[0]) | taken | ({"warnings": refusals} if refusals else {}))
    return BAD_INPUT if "error" in taken else _exit_status(delivered)


def _divide(hosted: Hosted, read: Read, asked: OnForge) -> tuple[list[Delivery], list[str]]:
    """The command's deliveries, and why any issue may not become work."""
    if asked.issue:
        issue = issue_work.named(hosted.forge, asked.issue)
        (delivery,) = deliveries.by_issue(read, [issue.afresh() if asked.again else issue])
        return [replace(delivery, again=asked.again)], []
    if asked.label is None:
        return deliveries.by_task(read) if asked.pr_each else [deliveries.whole(read)], []
    found, refusals = issue_work.labelled(hosted.forge, asked.label)
    if asked.pr_each:
        return deliveries.by_issue(read, found), refusals
    return [deliveries.of_label(read, asked.label, found)], refusals


def _earlier_pull_requests(hosted: Hosted, read: Read, asked: OnForge, planned: list[Delivery]) -> list[Delivery]:
    """The open pull requests that no list leads back to: those of `do` and of jobs, and of issues that lost a label."""
    if not hosted.pushes or read().orders.task:
        return []
    pattern = r"greenloop/([0-9a-f]{10}|issue-\d+)" if asked.label else r"greenloop/[0-9a-f]{10}"
    branches = {*hosted.forge.proposed_branches()} - {each.branch for each in planned}
    return [deliveries.for_reviews(read, branch) for branch in sorted(branches) if re.fullmatch(pattern, branch)]


def _mark_what_waits(client: Client, report: RunReport) -> None:
    """Marks a list's waiting tasks as stuck. In CI their questions are lost, and would be paid for again."""
    for task in (each.session for each in report.tasks if each.session and not each.session.end):
        if has_given_up(task) and task.spec.list_path and task.spec.task and task.spec.task.is_listed:
            client.follow(marking_request(client.store, report.run, task))


def _document(delivered: Delivered, pushes: bool, estimates: dict[str, Any]) -> dict[str, Any]:
    report = delivered.report
    own = report.document() | estimates[report.run.id] if report else {"branch": delivered.branch, "tasks": []}
    more = {"answers": [each.document() for each in delivered.answers], "left_out": delivered.left_out}
    named = {"pull_request": delivered.pull_request} if pushes else {}
    return own | named | {name: value for name, value in more.items() if value}


def _exit_status(delivered: list[Delivered]) -> int:
    """The worst of the runs' statuses. A review that was answered with why not is no failure."""
    statuses = {each.report.exit_status for each in delivered if each.report}
    statuses |= {BAD_INPUT for each in delivered for report in each.answers if report.problem}
    statuses |= {WAITING if each.was_stopped else STUCK for each in delivered if each.left_out or each.was_stopped}
    return next((status for status in (BAD_INPUT, STUCK, WAITING) if status in statuses), ALL_DONE)
