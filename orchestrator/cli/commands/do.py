"""`greenloop do`: does one task, with no list."""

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
    text_of,
)

commands = typer.Typer()


@commands.command()
def do(
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The task. With -, all of standard input is the task.")],
    repo: Repo = None,
    autonomy: Autonomy = None,
    parallel: Parallel = 1,
    workflow: WorkflowName = "tdd",
    again: Annotated[bool, typer.Option("--again", help="Do it anew, though a run has ended on this task.")] = False,
    model: Model = None,
    budget: Budget = None,
    limit: For = None,
    apply: Apply = False,
    pr: Pr = False,
    detach: Detach = False,
    modules: Modules = None,
    json: Json = False,
) -> None:
    """Do one task. Run again, it goes on where it stopped."""
    from orchestrator.cli.foreground.follow import run_in_foreground
    from orchestrator.core.proposals import AutonomyLevel
    from orchestrator.runs.one_task import task_request
    from orchestrator.runs.request import with_model_and_budget, with_time_limit

    level = AutonomyLevel(autonomy) if autonomy else None
    request = partial(task_request, repo, text_of(text), workflow, level, parallel, again)
    read = with_time_limit(with_model_and_budget(request, model, budget), limit)
    raise typer.Exit(run_in_foreground(read, modules or (), json, pr, detach, apply))
