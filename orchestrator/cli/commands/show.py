"""`greenloop show`: prints one session in full."""

import typer

from orchestrator.cli.display.output import emit
from orchestrator.cli.options import Id, Json, Repo

commands = typer.Typer()


@commands.command()
def show(id: Id, repo: Repo = None, json: Json = False) -> None:
    """Show one session's history, verdicts and diff."""
    from orchestrator.cli.display.session import print_session
    from orchestrator.client.client import Client
    from orchestrator.views.diff import changed_files
    from orchestrator.views.session import session_view

    with Client() as client:
        client.recover_if_idle()
        session = client.session(id.partition(".")[0])
        document = session_view(client.store, session)
        report = client.report(session.id) if session.board else None
        files = [] if json else changed_files(client.store, session)
    if json:
        emit(document | ({"tasks": report.document()["tasks"]} if report else {}))
    else:
        print_session(session, document, report, files)
