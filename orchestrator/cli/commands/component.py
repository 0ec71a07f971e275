"""`greenloop component`: builds a component from its design document."""

from functools import partial
from typing import Annotated

import typer

from orchestrator.cli.options import (
    Apply,
    Autonomy,
    Budget,
    Detach,
    For,
    Json,
    Model,
    Modules,
    Parallel,
    Pr,
    Repo,
    WorkflowName,
)

commands = typer.Typer()


@commands.command()
def component(
    design: Annotated[str, typer.Argument(metavar="DESIGN", help="A design document, or a folder of them.")],
    repo: Repo = None,
    autonomy: Autonomy = None,
    parallel: Parallel = 1,
    workflow: WorkflowName = "component",
    again: Annotated[
        bool, typer.Option("--again", help="Build it anew, though a run has ended on this design.")
    ] = False,
    model: Model = None,
    budget: Budget = None,
    limit: For = None,
    apply: Apply = False,
    pr: Pr = False,
    detach: Detach = False,
    modules: Modules = None,
    json: Json = False,
) -> None:
    """Build a component from its design document."""
    from orchestrator.cli.foreground.delivering import run_or_deliver
    from orchestrator.core.proposals import AutonomyLevel
    from orchestrator.runs.components import design_request
    from orchestrator.runs.request import with_model_and_budget, with_time_limit

    level = AutonomyLevel(autonomy) if autonomy else None
    request = partial(design_request, repo, design, level, parallel, workflow, again)
    read = with_time_limit(with_model_and_budget(request, model, budget), limit)
    raise typer.Exit(run_or_deliver(read, modules or (), json, pr, detach, apply))
