"""`greenloop proposals`: lists the decisions that wait for a person."""

import typer

from orchestrator.cli.display.output import emit, say
from orchestrator.cli.options import Json, Repo

commands = typer.Typer()


@commands.command()
def proposals(repo: Repo = None, json: Json = False) -> None:
    """List the decisions that wait for a person."""
    from orchestrator.cli.display.next_commands import commands_to_unblock
    from orchestrator.cli.display.proposal_prompt import proposal_text
    from orchestrator.cli.display.status_table import in_repository
    from orchestrator.client.client import Client

    with Client() as client:
        here = {each["id"] for each in in_repository(client.sessions(), repo)}
        waiting = [(each, client.session(each.session)) for each in client.proposals() if each.session in here]
    if json:
        emit({"proposals": [proposal.model_dump(mode="json") for proposal, _ in waiting]})
        return
    for proposal, session in waiting:
        say(f"{proposal.id}  {session.spec.title}", "yellow", bold=True)
        say(f"{proposal_text(proposal)}\n{commands_to_unblock(session)}\n")
    if not waiting:
        say("Nothing waits for you.")
