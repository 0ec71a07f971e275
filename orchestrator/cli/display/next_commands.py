"""The commands that greenloop suggests: to take a run's work, to go on with it, and to help a task."""

import shlex
from contextlib import suppress

from orchestrator.checkout.apply import find_branch
from orchestrator.checkout.checkout import Checkout
from orchestrator.core.errors import InputError
from orchestrator.core.jobs import DEFAULT_LIST, DEFAULT_LISTS, is_url
from orchestrator.core.proposals import AutonomyLevel
from orchestrator.core.session import Session
from orchestrator.views.session import commands_to_take


def how_to_take(run: Session) -> str:
    """The commands to read a run's work, and to merge it."""
    read, take = commands_to_take(run, _is_default_branch(run))
    return f"Read the work:  {read}\nTake it:        {take}"


def command_to_continue(run: Session) -> str:
    """The command that goes on with a paused run."""
    spec, options = run.spec, run.board and run.board.orders
    if options and (options.task or options.within is not None):
        return f"greenloop resume {run.id}"
    if options and spec.list_path:
        words, usual = ["run", *([] if _is_default_list(run) else [spec.list_path])], "tdd"
    # The run of a design is named after its file, which it protects.
    elif options and any(path.startswith(spec.title) for path in options.protected):
        words, usual = ["component", spec.title], "component"
    else:
        return f"greenloop resume {run.id}"
    workflow = next((path for path in options.protected if path.endswith(".toml")), options.workflow.name)
    words += ["--workflow", workflow] if workflow != usual else []
    words += [word for chosen in options.only for word in ("--only", chosen)]
    words += ["--autonomy", options.autonomy.value] if options.autonomy else []
    words += ["--parallel", str(options.parallel)] if options.parallel > 1 else []
    words += ["--model", options.model] if options.model else []
    words += ["--budget", f"{options.budget:g}"] if options.budget is not None else []
    return shlex.join(["greenloop", *words])


def commands_to_unblock(session: Session, shown: bool = False) -> str:
    """The commands that answer, retry or take over a task. `shown` leaves out `greenloop show`."""
    id = session.id
    if session.proposal and session.proposal.level is not AutonomyLevel.MANUAL:
        # The proposal's own id, as the session's would also answer a later one that nobody has read.
        approve, reject = (f"greenloop {answer} {session.proposal.id}" for answer in ("approve", "reject"))
        if session.proposal.sets_aside:
            return f"To skip it: {approve}   To have it planned again: {reject}"
        return f"{approve}   or   {reject}"
    if session.proposal or session.status in ("stuck", "failed", "cancelled"):
        by_hand = f"   or   greenloop takeover {id}" if session.spec.task and session.status != "cancelled" else ""
        if session.spec.task and not session.spec.task.is_listed:
            by_hand = "" if session.spec.task.amends else f"   or   git merge {session.spec.branch}"
        return ("" if shown else f"greenloop show {id}   then   ") + f"greenloop retry {id}{by_hand}"
    return ""


def _is_default_list(run: Session) -> bool:
    """True if `greenloop run` with no argument would take this run's list."""
    checkout = _checkout_of(run)
    return run.spec.list_path == (checkout.default_list() if checkout else DEFAULT_LIST)


def _is_default_branch(run: Session) -> bool:
    """True if `greenloop apply` with no argument would take this run's branch."""
    if (checkout := _checkout_of(run)) is None:
        return _is_default_list(run)
    with suppress(InputError):
        return run.spec.list_path in DEFAULT_LISTS and find_branch(checkout, None) == run.spec.branch
    return False


def _checkout_of(run: Session) -> Checkout | None:
    """The run's repository, if that is on this machine."""
    repo = run.spec.repo
    with suppress(InputError, OSError):
        return Checkout.around(repo) if repo and not is_url(repo) else None
    return None
