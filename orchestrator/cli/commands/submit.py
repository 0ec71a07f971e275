"""`greenloop submit`: queues one job."""

import warnings
from typing import Annotated

import typer

from orchestrator.cli.display.output import emit, say, warn
from orchestrator.cli.options import Json, Modules, Repo, WorkflowName
from orchestrator.core.errors import InputError

commands = typer.Typer()


@commands.command()
def submit(
    workflow: WorkflowName = "tdd",
    input: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="As in task='Add slugify'.")] = None,
    key: Annotated[str | None, typer.Option(help="The same key twice is one session.")] = None,
    repo: Repo = None,
    pr: Annotated[bool, typer.Option("--pr", help="Have a worker open a pull request for the work.")] = False,
    modules: Modules = None,
    json: Json = False,
) -> None:
    """Queue one job and print its id."""
    from orchestrator.client.client import Client
    from orchestrator.runs.submission import check_input

    if malformed := [pair for pair in input or () if "=" not in pair]:
        raise InputError(f'--input takes KEY=VALUE, as in task="Add slugify", not: {malformed[0]}')
    values = dict(pair.split("=", 1) for pair in input or ())
    with Client(modules=modules or ()) as client, warnings.catch_warnings(record=True) as caught:
        check_input(client.store, repo or ".", workflow, values, key)
        id = client.submit(workflow=workflow, repo=repo or ".", input=values, key=key, pull_request=pr)
    for warning in caught:
        warn(str(warning.message), "yellow")
    emit({"id": id}) if json else say(id)
