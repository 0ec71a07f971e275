"""`greenloop revise` and `greenloop drop`: change or take back a task that has landed."""

from functools import partial
from typing import Annotated

import typer

from orchestrator.cli.options import Apply, Autonomy, Budget, Detach, Json, Model, Pr, Repo, text_of

commands = typer.Typer()
LandedId = Annotated[
    str, typer.Argument(metavar="ID", help="The task's session, its commit, or its id or line in the list.")
]


@commands.command()
def revise(
    id: LandedId,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What is to change. With -, all of standard input.")],
    repo: Repo = None,
    autonomy: Autonomy = None,
    model: Model = None,
    budget: Budget = None,
    apply: Apply = False,
    pr: Pr = False,
    detach: Detach = False,
    json: Json = False,
) -> None:
    """Change a task that has landed, in a new proven commit."""
    from orchestrator.cli.foreground.delivering import run_or_deliver
    from orchestrator.client.client import Client
    from orchestrator.core.proposals import AutonomyLevel
    from orchestrator.runs.amendments import find_landed, revision_request
    from orchestrator.runs.request import with_model_and_budget

    with Client() as client:
        found = find_landed(client.store, id, repo)
        request = partial(revision_request, found, text_of(text), AutonomyLevel(autonomy) if autonomy else None)
        raise typer.Exit(run_or_deliver(with_model_and_budget(request, model, budget), (), json, pr, detach, apply))


@commands.command()
def drop(
    id: LandedId, repo: Repo = None, apply: Apply = False, pr: Pr = False, detach: Detach = False, json: Json = False
) -> None:
    """Take back a task that has landed, and open its box again. No model is asked."""
    from orchestrator.cli.foreground.delivering import run_or_deliver
    from orchestrator.client.client import Client
    from orchestrator.runs.amendments import drop_request, find_landed

    with Client() as client:
        request = partial(drop_request, find_landed(client.store, id, repo))
        raise typer.Exit(run_or_deliver(request, (), json, pr, detach, apply))
