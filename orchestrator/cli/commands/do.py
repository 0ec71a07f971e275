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
from orchestrator.core.errors import InputError

commands = typer.Typer()


@commands.command()
def do(
    text: Annotated[
        str | None,
        typer.Argument(
            metavar="TEXT", help="The task, or a GitHub issue's URL or number. With -, all of standard input."
        ),
    ] = None,
    fix_tests: Annotated[bool, typer.Option("--fix-tests", help="Make all the tests pass that fail now.")] = False,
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
    from orchestrator.cli.foreground.delivering import OnForge, run_or_deliver
    from orchestrator.core.proposals import AutonomyLevel
    from orchestrator.forge.github import names_an_issue
    from orchestrator.runs import deliveries
    from orchestrator.runs.one_task import task_request
    from orchestrator.runs.request import with_model_and_budget, with_time_limit

    level = AutonomyLevel(autonomy) if autonomy else None
    if text is None and not fix_tests:
        raise InputError('Say what is to be done, as in: greenloop do "Add slugify"')
    asked = OnForge(issue=text, again=again) if text and not fix_tests and names_an_issue(text) else None
    if asked:
        request = partial(deliveries.issues_request, repo, workflow, level, parallel)
    else:
        request = partial(task_request, repo, text_of(text or ""), workflow, level, parallel, again, fix_tests)
    read = with_time_limit(with_model_and_budget(request, model, budget), limit)
    raise typer.Exit(run_or_deliver(read, modules or (), json, pr, detach, apply, asked))
