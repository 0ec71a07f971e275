"""Divides a run's work into deliveries: one for each branch that is to become a pull request."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from orchestrator.core import tasklist
from orchestrator.core.errors import InputError
from orchestrator.core.jobs import TASK_BRANCH, branches_for
from orchestrator.core.proposals import AutonomyLevel
from orchestrator.core.tasklist import Task
from orchestrator.core.text import one_line
from orchestrator.forge.github import closing
from orchestrator.forge.issues import IssueTask
from orchestrator.forge.origin import Origin
from orchestrator.runs.request import RunRequest, find_checkout, parse_list, read_run_options, require_landing
from orchestrator.store.records import digest
from orchestrator.workflows import built_in

NOTHING_OPEN = "- [x] No issue is open\n"

Read = Callable[[], RunRequest]


@dataclass(frozen=True)
class Delivery:
    """The work for one branch."""

    read: Read
    branch: str | None
    """None if it is named after a run that has yet to start."""
    title: str
    below: tuple[str, ...] = ()
    """The branches of the deliveries that it depends on, and is stacked on."""
    issues: Mapping[int, IssueTask] = field(default_factory=dict)
    top_level: str | None = None
    """The text of the one top-level task of a list that it is for."""
    again: bool = False
    """True to do the work though an earlier pull request for it was closed."""

    @property
    def is_one_of_many(self) -> bool:
        return self.top_level is not None


def whole(read: Read) -> Delivery:
    request = read()
    return Delivery(read, request.branch, request.title)


def by_task(read: Read) -> list[Delivery]:
    """A delivery for each top-level task of a list that is not done."""
    request = read()
    assert request.text and request.branch
    listed = parse_list(request.text, request.title)
    chosen = listed.select(request.orders.only) if request.orders.only else None
    groups: dict[str, list[Task]] = {}
    for task in listed.tasks:
        if task.state == "open" and (chosen is None or task.key in chosen):
            groups.setdefault(task.top_level, []).append(task)
    top_level_at = {task.line: task.top_level for task in listed.tasks}

    def branch(text: str) -> str:
        words = re.sub(r"[^a-z0-9]+", "-", text.lower())[:40].strip("-")
        return f"{request.branch}{TASK_BRANCH}{words or 'task'}-{digest(text.encode())[:6]}"

    def within(text: str) -> RunRequest:
        now = read()
        return replace(now, branch=branch(text), orders=now.orders.but(within=text))

    def below(text: str) -> tuple[str, ...]:
        needed = dict.fromkeys(top_level_at[line] for task in groups[text] for line in task.depends_on)
        return tuple(branch(other) for other in needed if other != text)

    return [Delivery(partial(within, text), branch(text), text, below(text), top_level=text) for text in groups]


def issues_request(repo: str | None, workflow: str, autonomy: AutonomyLevel | None, parallel: int) -> RunRequest:
    """A request with a run's options, and as yet neither a branch nor a list."""
    checkout = find_checkout(repo)
    options = require_landing(read_run_options(checkout, workflow))
    options = options.but(autonomy=autonomy, parallel=parallel, resolver=built_in("resolve"))
    return RunRequest(str(checkout.root if checkout else repo), None, "", options, checkout, None, None)


def of_label(read: Read, label: str, issues: Iterable[IssueTask]) -> Delivery:
    """One delivery for all the issues of a label."""
    branch = branches_for(f"issues/{label}")[0]
    return _of_issues(read, branch, f"the issues labelled {one_line(label, 60)}", issues)


def by_issue(read: Read, issues: Sequence[IssueTask]) -> list[Delivery]:
    branches = {each.number: f"greenloop/issue-{each.number}" for each in issues}
    return [
        replace(
            _of_issues(read, branches[each.number], each.text, [each]),
            below=tuple(branches[number] for number in each.depends_on if number in branches),
            top_level=each.text,
        )
        for each in issues
    ]


def for_reviews(read: Read, branch: str) -> Delivery:
    """A delivery with no task, for a pull request of an earlier command's that may have reviews or a conflict."""

    def on_branch() -> RunRequest:
        own = read()
        options = own.orders.but(only=(), task=None, resolver=built_in("resolve"), specs={})
        return RunRequest(own.repo, branch, branch, options, own.checkout, None, NOTHING_OPEN)

    return Delivery(on_branch, branch, branch, top_level="")


def going_on_from_origin(read: Read) -> Read:
    """The request of a run that pushes nothing. If its branch has been on origin, it takes in what is there now."""
    request = read()
    if not (request.checkout and request.branch):
        return read
    origin = Origin(request.checkout.root)
    if tip := origin.last_seen(request.branch):
        # The run needs no network of its own.
        with suppress(InputError):
            tip = origin.fetch(request.branch)
        origin.follow_rewrite(request.branch)
    return partial(taking_in, read, [tip]) if tip else read


def taking_in(read: Read, commits: Iterable[str | None]) -> RunRequest:
    request = read()
    return replace(request, orders=request.orders.but(take_in=tuple(filter(None, commits))))


def with_issues(request: RunRequest, issues: Mapping[int, IssueTask]) -> RunRequest:
    """The request with these issues as its list."""
    items = (each.item([number for number in each.depends_on if number in issues]) for each in issues.values())
    text = "".join(items) or NOTHING_OPEN
    try:
        tasklist.read(text)
    except InputError as error:
        raise InputError(f"{request.title}: {error}") from None
    footers = {each.text: closing(each.number) for each in issues.values()}
    return replace(request, text=text, orders=request.orders.but(footers=footers))


def _of_issues(read: Read, branch: str, title: str, issues: Iterable[IssueTask]) -> Delivery:
    def on_branch() -> RunRequest:
        return replace(read(), branch=branch, title=title)

    return Delivery(on_branch, branch, title, issues={each.number: each for each in issues})
