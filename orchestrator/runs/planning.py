"""The run request of `greenloop plan`, and the file that its list is written to."""

import os
from dataclasses import replace
from itertools import count
from pathlib import Path

from orchestrator.checkout.checkout import Checkout, read_text
from orchestrator.core.errors import InputError
from orchestrator.core.jobs import ROOT_LIST
from orchestrator.core.plans import DRAFT_LIST
from orchestrator.core.session import Session
from orchestrator.core.tasklist import one_line_list, read
from orchestrator.core.text import one_line
from orchestrator.runs.one_task import check_text
from orchestrator.runs.request import RunRequest, find_checkout, read_run_options
from orchestrator.store.connection import Store
from orchestrator.store.records import digest
from orchestrator.views.plans import Plan, plan_of
from orchestrator.workflows import built_in

_DOCUMENTS = (".md", ".markdown", ".txt", ".rst", ".adoc")


def plan_request(repo: str | None, request: str, ask: bool) -> RunRequest:
    """The request to draft a list from a sentence, or from the file that it names. The same again resumes its run."""
    checkout = find_checkout(repo)
    if checkout is None:
        raise InputError("`plan` writes its list into a checkout. Clone the repository, and run greenloop there.")
    task = _wording(checkout, request)
    text, options = one_line_list(task), read_run_options(checkout, "plan")
    # A workflow of the user's may have had the name for another purpose.
    if not options.workflow.doing(DRAFT_LIST):
        options = options.but(workflow=built_in("plan"))
    title = one_line(read(text).tasks[0].text)
    planning = RunRequest(str(checkout.root), None, title, options, checkout, None, text, input={"ask": ask})
    return replace(planning, beside=f"this plan ({digest(f'{ask} {text}'.encode())[:10]})")


def place_for_list(checkout: Checkout, given: str | None) -> Path:
    """Where the list is to go. It refuses a place that is taken, before anything is spent."""
    here = Path.cwd() if Path.cwd().is_relative_to(checkout.root) else checkout.root
    wanted = here / Path(given).expanduser() if given else checkout.root / ROOT_LIST
    file = wanted.parent.resolve() / wanted.name
    if not file.is_relative_to(checkout.root) or ".git" in file.relative_to(checkout.root).parts:
        raise InputError(f"{given} is outside the repository {checkout.root}, where `run` could not take it.")
    if os.path.lexists(file):
        raise InputError(f"{given or ROOT_LIST} exists, and `plan` never overwrites. Name a new file with --output.")
    folder = next(each for each in file.parents if each.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"{given or ROOT_LIST} cannot be written, as {folder} is no folder that you may write to.")
    return file


def save_plan(store: Store, run: Session, checkout: Checkout, file: Path) -> Plan | None:
    """Writes the list that a run has drafted, if it has."""
    # A model or a budget that was given for the drafting does not hold for the run.
    if (plan := plan_of(store, run, checkout.settings())) is None:
        return None
    path = _write_new(file, plan.text).relative_to(checkout.root).as_posix()
    return replace(plan, path=path, is_default=path == checkout.default_list())


def _write_new(file: Path, text: str) -> Path:
    """Writes a new file, and returns it. If the name has been taken meanwhile, it is numbered."""
    file.parent.mkdir(parents=True, exist_ok=True)
    free, numbers = file, count(2)
    while True:
        try:
            with free.open("x", encoding="utf-8") as opened:
                opened.write(text)
        except FileExistsError:
            free = file.with_stem(f"{file.stem}-{next(numbers)}")
        else:
            return free


def _wording(checkout: Checkout, request: str) -> str:
    check_text(request, "The request")
    places = [] if "\n" in request else [Path(request), checkout.root / request]
    # Path.is_file raises for a sentence that is too long to be a name.
    file = next(filter(os.path.isfile, places), None)
    if file is None:
        if len(request.split()) == 1 and request.lower().endswith(_DOCUMENTS):
            raise InputError(f"There is no file {request}.")
        return request
    content = read_text(file, request).removeprefix("\ufeff")
    check_text(content, request)
    return f"Build what {file.name} describes\n{content}"
