"""`greenloop apply`: merges a run's branch into the checkout. `run --apply` does the same when its run ends."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestrator.cli.display.output import emit, say, warn
from orchestrator.cli.options import Json, Repo
from orchestrator.core.errors import InputError
from orchestrator.core.text import some

if TYPE_CHECKING:
    from orchestrator.checkout.checkout import Checkout
    from orchestrator.views.run import RunReport


commands = typer.Typer()


@commands.command()
def apply(
    what: Annotated[
        str | None,
        typer.Argument(
            metavar="WHAT",
            help="A list, a branch, or the id of a run or a task. By default, the list of `run`.",
        ),
    ] = None,
    repo: Repo = None,
    json: Json = False,
) -> None:
    """Merge a run's branch into the checkout, and tick the list."""
    from orchestrator.checkout.checkout import Checkout

    checkout = Checkout.around(repo)
    taken = apply_branch(checkout, _branch(checkout, what), json)
    if json:
        emit(taken)


def _branch(checkout: Checkout, what: str | None) -> str:
    from orchestrator.checkout.apply import find_branch
    from orchestrator.runs.amendments import branch_of_task

    try:
        return find_branch(checkout, what)
    except InputError:
        if what and (branch := branch_of_task(checkout, what)):
            return branch
        raise


def apply_branch(checkout: Checkout, branch: str, json: bool) -> dict[str, Any]:
    """Merges the branch, says so, and returns the JSON document."""
    from orchestrator.checkout.apply import apply as merge
    from orchestrator.checkout.apply import unproven, untested

    by_claude = unproven(checkout, branch)
    commit = merge(checkout, branch)
    told = f"Applied {branch}. HEAD is now {commit[:10]}." if commit else f"HEAD already has all of {branch}."
    (warn if json else say)(told)
    if by_claude:
        warn(f"It holds work that is not proven by tests: {some(each[:10] for each in by_claude)}.", "yellow")
    beside = untested(checkout, branch, commit) if commit else []
    if beside:
        warn(
            f"This merge is not tested: the work was proven without the changes to {some(beside, 5)}. "
            "Run your tests, or `greenloop doctor`.",
            "yellow",
        )
    return {"branch": branch, "applied": commit, "unproven": by_claude, "untested": beside}


class ApplyAtEnd:
    """`run --apply`. It is made before the run starts, so that what cannot work is refused before anything is spent."""

    def __init__(self, checkout: Checkout | None, detach: bool) -> None:
        if checkout is None:
            raise InputError("--apply needs a checkout. Clone the repository, and run greenloop there.")
        if detach:
            raise InputError("--apply merges when the work ends, so it cannot go with --detach.")
        self._checkout = checkout
        self._branch = self._checked_out()

    def finish(self, report: RunReport, json: bool) -> dict[str, Any]:
        branch = report.run.spec.branch
        if branch is None or self._checkout.tip(branch) is None:
            return {"applied": None}
        try:
            if self._checked_out() != self._branch:
                raise InputError(f"You have switched branches, so nothing is applied. Use: greenloop apply {branch}")
            return apply_branch(self._checkout, branch, json)
        except InputError as error:
            warn(str(error), "red")
            return {"applied": None, "error": str(error)}

    def _checked_out(self) -> str | None:
        return self._checkout.git("symbolic-ref", "--quiet", "HEAD")
