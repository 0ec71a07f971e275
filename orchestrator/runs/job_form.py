"""The dashboard's forms for a job and a plan, checked against the repository before anything starts."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from orchestrator.checkout.checkout import Checkout
from orchestrator.core.errors import InputError
from orchestrator.core.events import Started
from orchestrator.core.frozen import Frozen
from orchestrator.core.jobs import check_repo, is_url, read_job, start_job
from orchestrator.core.session import RunOptions
from orchestrator.core.text import one_line
from orchestrator.core.validation import did_you_mean
from orchestrator.runs.one_task import task_input
from orchestrator.runs.request import read_run_options
from orchestrator.store.records import digest
from orchestrator.workflows import built_in


class JobForm(Frozen):
    """What a person has filled in."""

    key: Annotated[str, Field(min_length=1, max_length=100)]
    """Made anew each time that the form is shown."""
    task: str = ""
    repo: str = ""
    base: str = ""
    workflow: Literal["tdd", "bugfix", "plan"] = "tdd"
    fix_tests: bool = False
    on_workers: bool = False
    """True if the path is only on a fleet's workers, so that it cannot be checked here."""


class FieldError(InputError):
    """A mistake in one field of a form."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


def start_of(form: JobForm, is_local: bool) -> tuple[Started, str | None]:
    """The job's first event and its list.

    The id follows from all that the form holds, so that the same form twice is one job, and an edited one is another.
    It takes from a checkout what `submit` does, but workers trust it no more than any job that came over HTTP.
    """
    repo, base, workflow = form.repo.strip(), form.base.strip(), built_in(form.workflow)
    try:
        given = task_input(form.task, form.fix_tests)
    except InputError as error:
        raise FieldError("task", str(error)) from None
    if form.fix_tests and not workflow.doing("plan"):
        raise FieldError("workflow", "To fix the tests that fail now, choose tdd.")
    options = RunOptions(workflow=workflow)
    try:
        if not is_url(repo) and (is_local or not form.on_workers):
            checkout, is_bare = _repository(repo, is_local)
            repo = str(checkout.root)
            options = options if is_bare else read_run_options(checkout, form.workflow).but(workflow=workflow)
            options, base = options.but(base=_commit(checkout, base)) if base else options, ""
        check_repo(repo)
    except InputError as error:
        raise error if isinstance(error, FieldError) else FieldError("repo", str(error)) from None
    try:
        read_job({"base": base or None})
    except InputError:
        raise FieldError("base", f'"{one_line(base, 80)}" cannot be the name of a branch.') from None
    key = f"{form.key}-{digest(form.model_dump_json().encode())}"
    asks = {"ask": True} if form.workflow == "plan" else {}
    job = read_job({"workflow": form.workflow, "repo": repo, "base": base or None, "input": given | asks, "key": key})
    return start_job(digest(key.encode())[:10], job, built_in("run"), options, outside=True)


def _repository(path: str, is_local: bool) -> tuple[Checkout, bool]:
    """The repository at or around a path, and whether it is bare."""
    folder = Path(os.path.expanduser(path))  # noqa: PTH111 (pathlib raises for an unknown user)
    if not (folder.is_absolute() and path.isprintable()):
        raise InputError("Give the repository as an absolute path, such as /home/ada/shop, or as a URL.")
    if not os.path.isdir(folder):  # noqa: PTH112 (pathlib raises for a name that is too long)
        elsewhere = "" if is_local else " If only the workers have it, tick the box below."
        raise InputError(f"There is no folder {one_line(path)}.{elsewhere}")
    here = Checkout(folder.resolve())
    if here.git("rev-parse", "--is-bare-repository") == "true":
        return here, True
    if here.git("rev-parse", "--git-dir") is None:
        raise InputError(f"{path} is not a git repository.")
    return Checkout.around(folder), False


def _commit(checkout: Checkout, name: str) -> str:
    asked = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    if commit := name.isprintable() and (checkout.tip(name) or checkout.git(*asked)):
        return commit
    branches = checkout.text("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/").split()
    hint = did_you_mean(name, {*branches})
    raise FieldError("base", f'{checkout.root.name} has no branch or commit "{one_line(name, 80)}".{hint}')
