"""`apply` and `run --apply`, as they are told to the user."""

from typing import Any

from orchestrator.checkout.apply import apply, unproven
from orchestrator.checkout.checkout import Checkout
from orchestrator.cli.display.output import say, warn
from orchestrator.core.errors import InputError
from orchestrator.core.text import some
from orchestrator.views.run import RunReport


def take(checkout: Checkout, branch: str, json: bool) -> dict[str, Any]:
    untested = unproven(checkout, branch)
    commit = apply(checkout, branch)
    told = f"Applied {branch}. HEAD is now {commit[:10]}." if commit else f"HEAD already has all of {branch}."
    (warn if json else say)(told)
    if untested:
        warn(f"It holds work that is not proven by tests: {some(each[:10] for each in untested)}.", "yellow")
    return {"branch": branch, "applied": commit, "unproven": untested}


class Taking:
    """Made before the run, so that what cannot work is refused before anything is spent."""

    def __init__(self, checkout: Checkout | None, detach: bool) -> None:
        if checkout is None:
            raise InputError("--apply needs a checkout. Clone the repository, and run greenloop there.")
        if detach:
            raise InputError("--apply merges when the work ends, so it cannot go with --detach.")
        self._checkout = checkout
        self._branch = self._checked_out()

    def take(self, report: RunReport, json: bool) -> dict[str, Any]:
        branch = report.run.spec.branch
        if branch is None or self._checkout.tip(branch) is None:
            return {"applied": None}
        try:
            if self._checked_out() != self._branch:
                raise InputError(f"You have switched branches, so nothing is applied. Use: greenloop apply {branch}")
            return take(self._checkout, branch, json)
        except InputError as error:
            warn(str(error), "red")
            return {"applied": None, "error": str(error)}

    def _checked_out(self) -> str | None:
        return self._checkout.git("symbolic-ref", "--quiet", "HEAD")
