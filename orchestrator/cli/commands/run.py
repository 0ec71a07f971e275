"""`greenloop run`: works through a task list."""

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
    ListFile,
    Model,
    Modules,
    Parallel,
    Pr,
    Repo,
    WorkflowName,
)

commands = typer.Typer()


@commands.command()
def run(
    list_file: ListFile = None,
    repo: Repo = None,
    autonomy: Autonomy = None,
    parallel: Parallel = 1,
    only: Annotated[list[str] | None, typer.Option(help="Take only the tasks with this id, line or heading.")] = None,
    workflow: WorkflowName = "tdd",
    model: Model = None,
    budget: Budget = None,
    limit: For = None,
    apply: Apply = False,
    pr: Pr = False,
    detach: Detach = False,
    modules: Modules = None,
    json: Json = False,
) -> None:
    """Work through a task list. Run again, it goes on where it stopped."""
    from orchestrator.cli.foreground.follow import run_in_foreground
    from orchestrator.core.proposals import AutonomyLevel
    from orchestrator.runs.request import list_reader, list_request, with_model_and_budget, with_time_limit

    level = AutonomyLevel(autonomy) if autonomy else None
    request = partial(list_request, repo, workflow=workflow, autonomy=level, parallel=parallel, only=tuple(only or ()))
    read = with_time_limit(with_model_and_budget(list_reader(request, list_file), model, budget), limit)
    raise typer.Exit(run_in_foreground(read, modules or (), json, pr, detach, apply))
