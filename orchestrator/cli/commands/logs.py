"""`greenloop logs`: prints a session's transcript."""

from typing import Annotated

import typer

from orchestrator.cli.display.output import emit
from orchestrator.cli.options import Id, Json, Repo

commands = typer.Typer()


@commands.command()
def logs(
    id: Id,
    follow: Annotated[
        bool | None, typer.Option("--follow/--no-follow", "-f", help="Stay while it runs. On by default at a terminal.")
    ] = None,
    repo: Repo = None,
    json: Json = False,
) -> None:
    """Show what the agents of a session say and do."""
    import sys

    from orchestrator.cli.display import transcript
    from orchestrator.client.client import Client

    with Client() as client:
        entries = transcript.read_entries(client, id, not json and (sys.stdout.isatty() if follow is None else follow))
        if json:
            emit({"entries": list(entries)})
        else:
            for entry in entries:
                transcript.print_entry(entry)
