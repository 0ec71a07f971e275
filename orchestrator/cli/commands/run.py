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
from orchestrator.core.errors import InputError

commands = typer.Typer()


@commands.command()
def run(
    list_file: ListFile = None,
    repo: Repo = None,
    autonomy: Autonomy = None,
    parallel: Parallel = 1,
    only: Annotated[
        list[str] | None, typer.Option(metavar="TASK", help="Take only the tasks with this id, line or heading.")
    ] = None,
    issues: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Take the open GitHub issues with this label, and no list.")
    ] = None,
    workflow: WorkflowName = "tdd",
    model: Model = None,
    budget: Budget = None,
    limit: For = None,
    apply: Apply = False,
    pr: Pr = False,
    pr_each: Annotated[
        bool, typer.Option("--pr-each", help="A branch and a pull request for each top-level task or issue.")
    ] = False,
    detach: Detach = False,
    modules: Modules = None,
    json: Json = False,
) -> None:
    """Work through a task list. Run again, it goes on where it stopped."""
    from orchestrator.cli.foreground.delivering import OnForge, run_or_deliver
    from orchestrator.core.proposals import AutonomyLevel
    from orchestrator.runs import deliveries
    from orchestrator.runs.request import list_reader, list_request, with_model_and_budget, with_time_limit

    level = AutonomyLevel(autonomy) if autonomy else None
    if issues is None:
        request = partial(
            list_request, repo, workflow=workflow, autonomy=level, parallel=parallel, only=tuple(only or ())
        )
        read = list_reader(request, list_file)
    elif list_file or only or not issues.strip():
        raise InputError("--issues takes a label, and goes with neither a list nor --only.")
    else:
        read = partial(deliveries.issues_request, repo, workflow, level, parallel)
    read = with_time_limit(with_model_and_budget(read, model, budget), limit)
    asked = OnForge(pr_each, issues) if pr_each or issues else None
    raise typer.Exit(run_or_deliver(read, modules or (), json, pr, detach, apply, asked))
