"""Carries deliveries out against a forge: goes on from origin, answers reviews, pushes, and opens pull requests.

It keeps no state. What has been done is read from the branches and from the notes in greenloop's own comments.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from orchestrator.core import tasklist
from orchestrator.core.errors import InputError
from orchestrator.core.events import Cancelled
from orchestrator.core.session import Session
from orchestrator.core.text import one_line, some
from orchestrator.forge import reviews
from orchestrator.forge.issues import IssueTask
from orchestrator.forge.model import PullRequest
from orchestrator.forge.pull_request import Proposal, propose
from orchestrator.runs import issue_work, review_work
from orchestrator.runs.deliveries import Delivery, Read, taking_in, with_issues
from orchestrator.runs.hosted import Hosted
from orchestrator.runs.request import RunRequest
from orchestrator.service.direct_decisions import decide_directly
from orchestrator.store.connection import Store
from orchestrator.views.run import RunReport
from orchestrator.views.session import diagnosis
from orchestrator.views.task_status import BLOCKED_BECAUSE

PUSHES = 3
"""How often a push that others have overtaken is tried again, after taking in their commits."""

Perform = Callable[[Read, Callable[[Session], None]], RunReport]
"""Follows a run to its end, and calls the second argument whenever its branch has moved."""


@dataclass
class Delivered:
    """What became of a delivery."""

    branch: str | None
    report: RunReport | None = None
    """The report of the run for its tasks, unless none was needed."""
    answers: list[RunReport] = field(default_factory=list)
    """The reports of the runs that answered review comments."""
    pull_request: str | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    """Why each task was not taken up."""
    is_done: bool = False
    was_stopped: bool = False
    """True if the money or the time ran out before its tasks were taken up."""

    @property
    def reports(self) -> list[RunReport]:
        return [*self.answers, *filter(None, [self.report])]


class Publisher:
    """One command's deliveries. All of its runs share the one budget."""

    def __init__(self, hosted: Hosted, store: Store, perform: Perform, tell: Callable[[str], None]) -> None:
        self._hosted, self._forge, self._checkout = hosted, hosted.forge, hosted.checkout
        self._store, self._perform, self._tell = store, perform, tell
        self._reports: dict[str, RunReport] = {}
        self._is_held = False

    def deliver(self, deliveries: list[Delivery]) -> Iterator[Delivered]:
        """Carries out each delivery after those that it is stacked on."""
        done: set[str | None] = set()
        for delivery in _lowest_first(deliveries):
            delivered = Delivered(delivery.branch)
            if self._must_stop(delivery.read):
                if delivery.top_level == "":
                    continue
                delivered.left_out[delivery.title], delivered.was_stopped = "The command stopped before its turn.", True
            elif waits := [branch for branch in delivery.below if branch not in done]:
                delivered.left_out[delivery.title] = f"It depends on {some(waits)}, which is not done."
            else:
                self._deliver(delivery, delivered)
            done.update([delivered.branch] if delivered.is_done else [])
            yield delivered

    def _deliver(self, delivery: Delivery, delivered: Delivered) -> None:
        hosted, branch = self._hosted, delivery.branch
        pulls = self._forge.pull_requests(branch) if branch and hosted.pushes else []
        pull = next((each for each in pulls if each.state == "open"), None)
        tip = hosted.sync(branch) if branch else None
        is_over = pulls and not pull and tip in (None, pulls[0].commit) and not delivery.again
        is_reopened = is_over and delivery.issues and issue_work.has_closed_its_issues(self._forge, pulls[0])
        if delivery.is_one_of_many and is_over and not is_reopened:
            delivered.pull_request, delivered.is_done = pulls[0].url, pulls[0].state == "merged"
            self._tell(f"{one_line(delivery.title, 80)} is not taken up, as {pulls[0].url} is {pulls[0].state}.")
            return
        below = [self._checkout.tip(each) for each in delivery.below]
        conflicting = hosted.conflicting_base(pull) if pull else None
        taken, delivered.left_out = issue_work.select(hosted, self._store, delivery, pulls, self._tell)
        read = partial(self._request, delivery, taken, [*below, conflicting])
        # `revise` and `drop` do only what they are told.
        if pull and not read().orders.task:
            self._answer_reviews(delivery, delivered, pull, read)
        is_behind = branch and not all(self._checkout.holds(branch, each) for each in (tip, *below) if each)
        # A whole list, or a task's text, is run even with nothing open, as that gives the command its report.
        has_work = "open" in self._states(delivery, read()) or not (delivery.issues or delivery.is_one_of_many)
        delivered.was_stopped = has_work and self._is_held
        if (conflicting or is_behind or has_work) and not self._is_held:
            delivered.report = self._run(read)
            delivered.branch = delivered.report.run.spec.branch
            issue_work.report_back(hosted, taken.values(), delivered.report)
        delivered.is_done = not delivered.left_out and self._states(delivery, read()) <= {"done"}
        if hosted.pushes and delivered.branch and self._checkout.tip(delivered.branch):
            self._push(delivered.branch, read)
            delivered.pull_request = propose(self._forge, self._store, self._proposal(delivery, delivered))

    def _request(self, delivery: Delivery, taken: dict[int, IssueTask], others: list[str | None]) -> RunRequest:
        """The delivery's request, which takes in origin's branch and `others`."""
        seen = self._hosted.origin.last_seen(delivery.branch) if delivery.branch else None
        request = taking_in(delivery.read, [seen, *others])
        return with_issues(request, taken) if request.text is None else request

    def _states(self, delivery: Delivery, request: RunRequest) -> set[str]:
        """The states that the delivery's tasks have on its branch."""
        assert request.text is not None
        marks = self._checkout.marks(request.branch, request.list_path or "") if request.branch else []
        tasks = tasklist.read(tasklist.apply_marks(request.text, marks)).tasks
        return {task.state for task in tasks if delivery.issues or delivery.top_level in (None, task.top_level)}

    def _must_stop(self, read: Read) -> bool:
        return self._is_held or (read().orders.until or math.inf) <= self._store.now()

    def _run(self, read: Read) -> RunReport:
        """Follows a run with what is left of the budget, and pushes each of its commits."""
        earlier, take_in = self._reports.values(), read().orders.take_in
        usd = sum(each.usage["usd"] + each.usage["unconfirmed_usd"] for each in earlier)
        tokens = sum(each.tokens for each in earlier)

        def within_budget() -> RunRequest:
            request = read()
            # Our own pushes move origin's branch, which is no edit to send the run.
            options = request.orders.but(take_in=take_in)
            if (usd or tokens) and options.settings:
                whole = options.settings.budget
                options = options.with_caps({"usd": max(0.0, whole.usd - usd), "tokens": max(0, whole.tokens - tokens)})
            return replace(request, orders=options)

        def push(run: Session) -> None:
            # What fails here is tried again, and reported, at the end.
            with suppress(InputError):
                if self._hosted.pushes and run.spec.branch:
                    self._hosted.push(run.spec.branch)

        report = self._perform(within_budget, push)
        self._reports[report.run.id] = report
        # What holds this run would hold the next too.
        self._is_held |= bool(report.run.hold and report.run.hold.kind in ("budget", "input", "fault"))
        return report

    def _push(self, branch: str, read: Read) -> None:
        for _ in range(PUSHES):
            if self._hosted.push(branch):
                return
            self._tell(f"Others have pushed to {branch}. Their commits are taken in.")
            theirs = self._hosted.origin.fetch(branch)
            if self._run(partial(_only_merging, read, branch, theirs)).run.status != "done":
                break
        raise InputError(f"The work is on {branch} here, and is not pushed, as origin's has commits that it lacks.")

    def _answer_reviews(self, delivery: Delivery, delivered: Delivered, pull: PullRequest, read: Read) -> None:
        hosted = self._hosted
        for asked in reviews.unanswered(self._forge, pull):
            own = [*hosted.tips(pull.branch), "^HEAD", *(f"^{tip}" for b in delivery.below for tip in hosted.tips(b))]
            landed = review_work.task_about(hosted, own, asked.last.path)
            text = review_work.earlier_reply(hosted, own, asked) if landed else review_work.NO_TASK
            if landed and text is None and not self._must_stop(read):
                self._tell(f"Answering {asked.last.url}")
                delivered.answers.append(report := self._run(partial(review_work.revision, read, landed, asked)))
                # The reply takes the place of any question that the run has left open.
                if (text := review_work.reply(report)) and not report.run.end:
                    decide_directly(self._store, report.run.id, Cancelled())
            if text is None:
                return
            self._push(pull.branch, read)
            reviews.answer(self._forge, pull, asked, text)

    def _proposal(self, delivery: Delivery, delivered: Delivered) -> Proposal:
        branch, report = delivered.branch, delivered.report
        assert branch
        # A fork's branch cannot be the base of a pull request upstream.
        stacked = [each for each in delivery.below if not self._forge.is_forked and self._is_proposed(each)][-1:]
        unfinished = {
            task.text: diagnosis(task.session) if task.session else BLOCKED_BECAUSE
            for task in (report.tasks if report else ())
            if task.exact_status not in ("done", "split")
        }
        stuck = dict.fromkeys(report.stuck_before if report else (), "It got stuck in an earlier run.")
        return Proposal(
            branch=branch,
            base=stacked[0] if stacked else self._hosted.usual_base(),
            source=(request.list_path or branch) if (request := delivery.read()).orders.task else delivery.title,
            commits=lambda *known: self._hosted.commits(f"refs/heads/{branch}", "--not", "HEAD", *stacked, *known),
            runs=[each.run.id for each in delivered.reports],
            unfinished=delivered.left_out | unfinished | stuck,
        )

    def _is_proposed(self, branch: str) -> bool:
        return any(each.state == "open" for each in self._forge.pull_requests(branch))


def _only_merging(read: Read, branch: str, theirs: str | None) -> RunRequest:
    """A request that takes in others' commits, and starts no task."""
    request = taking_in(read, [theirs])
    options = request.orders.but(within="", task=None)
    return replace(request, branch=branch, orders=options, beside=f"the merge into {branch}", once=False)


def _lowest_first(deliveries: list[Delivery]) -> Iterator[Delivery]:
    """The deliveries in their order, but each after those that it is stacked on, unless they form a cycle."""
    waiting = list(deliveries)
    while waiting:
        branches = {each.branch for each in waiting}
        yield (first := next((each for each in waiting if branches.isdisjoint(each.below)), waiting[0]))
        waiting.remove(first)
