"""The run request of `greenloop component`, and whether its designs have been built already."""

import posixpath

from orchestrator.checkout.checkout import Checkout, read_text
from orchestrator.core import tasklist
from orchestrator.core.errors import InputError
from orchestrator.core.proposals import AutonomyLevel
from orchestrator.core.session import Session
from orchestrator.core.tasklist.designs import check_design, design_list
from orchestrator.core.validation import decode
from orchestrator.runs.request import RunRequest, find_checkout, parse_list, read_run_options, require_landing
from orchestrator.store import sessions
from orchestrator.store.connection import Store
from orchestrator.views.session import is_outdated


def design_request(
    repo: str | None,
    design: str,
    autonomy: AutonomyLevel | None = None,
    parallel: int = 1,
    workflow: str = "component",
    again: bool = False,
) -> RunRequest:
    """The request to build `design`, which is one document or a folder of them."""
    if not design.strip():
        raise InputError("Name a design document, or a folder of them.")
    checkout = find_checkout(repo)
    if checkout is None:
        raise InputError(f"For a repository's URL, use: greenloop submit --workflow component --input design={design}")
    path = checkout.locate(design)
    place = checkout.root / path
    files = (
        sorted(file for file in place.rglob("*.md") if file.stem.lower() not in ("readme", "index"))
        if place.is_dir()
        else [place]
    )
    if not files:
        raise InputError(f"There is no design (*.md) in {path}.")
    names = [checkout.locate(file) for file in files]
    text = design_list(
        {name: read_text(checkout.root / name, name, f"There is no design at {name}.") for name in names}
    )
    parse_list(text, path)
    options = require_landing(read_run_options(checkout, workflow))
    options = options.but(autonomy=autonomy, parallel=parallel, protected=(*options.protected, *names))
    return RunRequest(str(checkout.root), None, path, options, checkout, None, text, once=not again)


def check_committed_design(checkout: Checkout, design: str) -> None:
    """Refuses a job's design that a worker would refuse, before the job is queued."""
    path = posixpath.normpath(design)
    found = checkout.attempt("cat-file", "blob", f"{checkout.head()}:{path}")
    if found.returncode:
        raise InputError(f"There is no design at {path} in the repository. Commit it, and give its path from the root.")
    check_design(path, decode(path, found.stdout))


def has_built(store: Store, run: Session, request: RunRequest) -> bool:
    """True if a run that has ended was given this very task or these designs, and its work is still there."""
    if run.end == "cancelled" or not (run.board and request.checkout and request.text):
        return False
    # The same words may ask for something new once the user has committed, which a design does not.
    if request.beside and run.board.orders.base != request.orders.base:
        return False
    if run.board.orders.workflow.name != request.orders.workflow.name:
        return False
    if sessions.blob(store, f"{run.id}/{sessions.LIST}") != request.text.encode():
        return False
    # A design that was edited in mid-run is in the run's list, while its task went on with the old text.
    taken = sessions.load_many(store, sessions.tasks_of(store, run.id)).values()
    details = {task.key: task.details for task in tasklist.read(request.text).tasks}
    if any(task.status == "done" and is_outdated(task, details) for task in taken):
        return False
    landed = run.run_data.landed
    return not landed or any(request.checkout.holds(name, landed) for name in (f"refs/heads/{run.spec.branch}", "HEAD"))
