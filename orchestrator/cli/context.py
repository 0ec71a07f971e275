"""`greenloop context`."""

from typing import Annotated

import typer

from orchestrator.cli.options import Id, Json, Repo
from orchestrator.cli.output import emit, say

commands = typer.Typer()


@commands.command()
def context(
    id: Id,
    full: Annotated[bool, typer.Option("--full", help="Each commit's whole text.")] = False,
    repo: Repo = None,
    json: Json = False,
) -> None:
    """Show the history of each agent's context, with all that the curator has taken out."""
    from orchestrator.cli import transcript
    from orchestrator.client import Client
    from orchestrator.core.history import histories
    from orchestrator.store import sessions

    with Client() as client:
        id = client.session(id.partition(".")[0]).id
        ids = (id, *sessions.tasks_of(client.store, id))
        found = [(each, history) for each in ids for history in histories(sessions.journal(client.store, each))]
    if json:
        emit({"contexts": [transcript.describe_history(*each) for each in found]})
        return
    for session, history in found:
        transcript.print_history(session, history, full)
    say("\n* is in the context now." if found else "No agent has spoken in this session.")
