"""`greenloop show`: prints one session in full."""

import typer

from orchestrator.cli.display.output import emit
from orchestrator.cli.options import Id, Json, Repo

commands = typer.Typer()


@commands.command()
def show(id: Id, repo: Repo = None, json: Json = False) -> None:
    """Show one session's history, verdicts and diff."""
    from orchestrator.cli.display.session import print_account
    from orchestrator.client.client import Client
    from orchestrator.views.session import account

    with Client() as client:
        client.recover_if_idle()
        session = client.session(id.partition(".")[0])
        document = account(client.store, session)
        report = client.report(session.id) if session.board else None
    if json:
        emit(document | ({"tasks": report.document()["tasks"]} if report else {}))
    else:
        print_account(session, document, report)
