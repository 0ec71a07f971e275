"""`greenloop plan`: drafts a task list."""

import sys
from functools import partial
from typing import Annotated

import typer

from orchestrator.cli.display.output import emit, say, warn
from orchestrator.cli.options import Budget, Json, Model, Repo, text_of

commands = typer.Typer()


@commands.command()
def plan(
    wanted: Annotated[
        str,
        typer.Argument(metavar="TEXT_OR_FILE", help="A sentence, a specification's file, or - for standard input."),
    ],
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="A new file for the list. By default tasks.md.")
    ] = None,
    repo: Repo = None,
    model: Model = None,
    budget: Budget = None,
    json: Json = False,
) -> None:
    """Draft a task list from a sentence or a specification."""
    from orchestrator.cli.display.run_report import print_report
    from orchestrator.cli.foreground.follow import follow_to_the_end
    from orchestrator.cli.interrupts import interrupt_once
    from orchestrator.client.client import Client
    from orchestrator.runs.planning import place_for_list, plan_request, save_plan
    from orchestrator.runs.request import with_model_and_budget
    from orchestrator.views.run import INTERRUPTED, STUCK

    asks = wanted != "-" and sys.stdin.isatty() and sys.stderr.isatty()
    read = with_model_and_budget(partial(plan_request, repo, text_of(wanted), asks), model, budget)
    request = read()
    assert request.checkout
    file = place_for_list(request.checkout, output)
    interrupt_once()
    with Client() as client:
        followed = follow_to_the_end(client, read, request)
        report = followed.report
        drafted = save_plan(client.store, report.run, request.checkout, file) if report else None
    if drafted is None:
        if report is None or followed.interrupted:
            warn("\nStopped. Run the same command to go on from here.")
        else:
            print_report(report, json)
        if json:
            emit(
                (report.document() if report else {}) | {"error": (report and report.problem) or "No list was drafted."}
            )
        raise typer.Exit(INTERRUPTED if report is None or followed.interrupted else report.exit_status or STUCK)
    out = warn if json else say
    out(f"\n{drafted.text}\nWrote {drafted.path}, for ${drafted.usd:.2f}. Read it, and edit it as you like.")
    out(drafted.estimate.text)
    if drafted.estimate.warning:
        out(drafted.estimate.warning, "yellow")
    out(f"Run it:  {drafted.command}")
    if json:
        emit(drafted.document())
