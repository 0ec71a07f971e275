"""Builds a run's request from the user's checkout, and refuses bad input before anything starts."""

import math
import os
import re
import shlex
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from orchestrator.checkout.branches import branch_for, remote_list
from orchestrator.checkout.checkout import Checkout, read_list, read_text
from orchestrator.checkout.git_config import conversions_of, hooks_of, signing_of
from orchestrator.core import tasklist
from orchestrator.core.errors import InputError
from orchestrator.core.jobs import check_repo, is_url
from orchestrator.core.proposals import AutonomyLevel
from orchestrator.core.session import RunOptions, Session
from orchestrator.core.settings import FILE
from orchestrator.core.text import one_line
from orchestrator.core.validation import did_you_mean
from orchestrator.core.workflow.model import Workflow
from orchestrator.workflows import BUILT_IN, RESERVED, built_in, read_workflow

OWN_WORKFLOWS = ".greenloop/workflows"
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_PART = r"(\d{1,9}(?:\.\d+)?)([smhd])"


@dataclass(frozen=True)
class RunRequest:
    """All that is needed to start or resume a run."""

    repo: str
    branch: str | None
    """The branch to land on. With None, it is named after the run."""
    title: str
    orders: RunOptions
    checkout: Checkout | None
    list_path: str | None
    text: str | None
    """The list, unless it is to be read from the repository."""
    warnings: tuple[str, ...] = ()
    input: dict[str, Any] = field(default_factory=dict)
    beside: str | None = None
    """A lock name of its own, for a run that neither resumes nor replaces the one that has the branch."""
    once: bool = False
    """True if an ended run of the same designs or task satisfies the request. A list's ticks say what is done."""
    aside: bool = False
    """True for a run that is only a check. No other service is told of its end."""
    lock: str | None = None
    """The name that a run already holds in the store, for a request that only resumes it."""
    outside: bool = False
    """True if it amends a job of another service's, and so gets no more trust than that did."""


def list_request(
    repo: str | None,
    list_file: str | None,
    workflow: str = "tdd",
    autonomy: AutonomyLevel | None = None,
    parallel: int = 1,
    only: tuple[str, ...] = (),
) -> RunRequest:
    checkout = find_checkout(repo)
    options = require_landing(read_run_options(checkout, workflow)).but(autonomy=autonomy, parallel=parallel, only=only)
    options = options.but(resolver=built_in("resolve"))
    if checkout is None:
        assert repo
        path, branch = remote_list(repo, list_file)
        return RunRequest(repo, branch, path, options.but(sends_list=False), None, path, None)
    _refuse_a_task(checkout, list_file)
    path = checkout.locate(list_file)
    text = read_list(checkout.root / path, path)
    tasks = parse_list(text, path)
    if only:
        tasks.select(only)
    warnings = tuple(f"{path}: {warning}" for warning in tasks.warnings)
    options = options.but(specs=checkout.uncommitted_specs(path))
    return RunRequest(str(checkout.root), branch_for(checkout, path), path, options, checkout, path, text, warnings)


def _refuse_a_task(checkout: Checkout, given: str | None) -> None:
    """Points to `greenloop do` if what was given as a list is no file, and is not named like one."""
    if not given or given.startswith("~") or given.lower().endswith((".md", ".markdown")):
        return
    if not any(os.path.lexists(place) for place in (given, checkout.root / given)):
        shown = one_line(given, 100)
        task = shlex.quote(given) if shown == given else "TEXT"
        raise InputError(f"There is no task list at {shown}. To do that as one task: greenloop do {task}")


def list_reader(read: Callable[[str | None], RunRequest], list_file: str | None) -> Callable[[], RunRequest]:
    """A function that reads the request again.

    It keeps to the first list, even if another has since become the default.
    """

    def again() -> RunRequest:
        nonlocal list_file
        request = read(list_file)
        if request.checkout and request.list_path:
            list_file = str(request.checkout.root / request.list_path)
        return request

    return again


def with_model_and_budget(
    read: Callable[[], RunRequest], model: str | None, budget: float | None
) -> Callable[[], RunRequest]:
    """A function that reads the request, and gives it `--model` and `--budget`."""
    check_model_and_budget(model, budget)

    def chosen() -> RunRequest:
        request = read()
        options = request.orders.but(model=(model or "").strip(), budget=budget)
        # The settings of a repository that is a URL get them on the worker that reads those.
        return replace(request, orders=options.but(settings=options.settings and options.applied_to(options.settings)))

    return chosen


def check_model_and_budget(model: str | None, budget: float | None) -> None:
    if model is not None and not model.strip():
        raise InputError("--model needs a model's name.")
    if budget is not None and not (math.isfinite(budget) and budget >= 0):
        raise InputError("--budget needs a number of dollars, 0 or more.")


def with_time_limit(read: Callable[[], RunRequest], limit: str | None) -> Callable[[], RunRequest]:
    """A function that reads the request, and gives it `--for`, counted from now."""
    until = None if limit is None else time.time() + seconds_in(limit)

    def limited() -> RunRequest:
        request = read()
        return replace(request, orders=request.orders.but(until=until))

    return limited


def seconds_in(limit: str) -> float:
    """The length of a duration such as `5h` or `1h30m`."""
    if not re.fullmatch(rf"(\s*{_PART})+\s*", limit.lower()):
        raise InputError(f'--for takes a duration such as 5h, 90m or 1h30m, not "{one_line(limit, 40)}".')
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, limit.lower()))


def job_options(name: str, own_text: str | None, repo: str | None) -> tuple[str | None, RunOptions]:
    """The repository's full name and the options for a job that is submitted here, where files may be read."""
    workflow = (
        find_workflow(name, Path(repo) if repo else None)[0]
        if own_text is None
        else read_workflow("workflow_toml", own_text)
    )
    checkout = find_checkout(repo) if workflow.needs_repository and repo else None
    return (
        (str(checkout.root), read_run_options(checkout, name).but(workflow=workflow))
        if checkout
        else (repo, RunOptions(workflow=workflow))
    )


def changed_options(run: Session) -> RunOptions | None:
    """The run's options with its checkout's current settings.

    None if those are unchanged, or the checkout is not on this machine.
    """
    options, repo = run.board and run.board.orders, run.spec.repo
    if not (options and options.settings and repo and Path(repo).is_dir()):
        return None
    settings = options.applied_to(Checkout.around(repo).settings())
    return None if settings == options.settings else options.but(settings=settings)


def find_checkout(repo: str | None) -> Checkout | None:
    """The checkout around `repo`, or None if `repo` is a URL."""
    if repo and is_url(repo):
        check_repo(repo)
        return None
    return Checkout.around(repo)


def read_run_options(checkout: Checkout | None, workflow: str) -> RunOptions:
    """The options that come from the checkout: its settings, instructions, identity and hooks."""
    found, file = find_workflow(workflow, checkout.root if checkout else None)
    if checkout is None:
        return RunOptions(workflow=found)
    inside = [file.relative_to(checkout.root).as_posix()] if file and file.is_relative_to(checkout.root) else []
    settings = checkout.settings()
    counters = {name for each in (found, *map(built_in, BUILT_IN)) for name in each.counters}
    for name in settings.limits.keys() - counters:
        # Another of the user's workflows may have that counter, so only what looks like a slip is refused.
        if hint := did_you_mean(name, counters):
            raise InputError(f'{FILE}: [limits] has no counter "{name}".{hint}')
    return RunOptions(
        workflow=found,
        base=checkout.head(),
        settings=settings,
        instructions=checkout.instructions(),
        identity=checkout.identity(),
        signing=signing_of(checkout) if settings.git.sign else None,
        hooks=hooks_of(checkout) if settings.git.hooks else {},
        conversions=conversions_of(checkout),
        protected=tuple(inside),
    )


def find_workflow(name: str, root: Path | None) -> tuple[Workflow, Path | None]:
    """A file, one of the repository's own workflows by name, or a built-in one."""
    if name in RESERVED:
        if root and (root / OWN_WORKFLOWS / f"{name}.toml").exists():
            raise InputError(f"{OWN_WORKFLOWS}/{name}.toml has the name of a built-in workflow. Rename it.")
        return built_in(name), None
    places = [Path(name), *([root / name, root / OWN_WORKFLOWS / f"{name}.toml"] if root else [])]
    file = next((place.resolve() for place in places if place.is_file()), None)
    if file is None and name in BUILT_IN:
        return built_in(name), None
    if file is None:
        raise InputError(
            f'There is no workflow "{name}". Give {", ".join(BUILT_IN)}, a file, or a name in {OWN_WORKFLOWS}.'
        )
    return read_workflow(name, read_text(file, name)), file


def parse_list(text: str, name: str) -> tasklist.TaskList:
    """Parses a task list, with its name in any error."""
    try:
        return tasklist.read(text)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def require_landing(options: RunOptions) -> RunOptions:
    """Refuses a workflow that lands nothing, as it could tick no task."""
    if not options.workflow.lands:
        raise InputError(
            f"The workflow {options.workflow.name} lands nothing, so it can tick no task. Use `greenloop submit`."
        )
    return options
