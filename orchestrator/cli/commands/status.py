"""`greenloop status`: lists sessions."""

from typing import Annotated

import typer

from orchestrator.cli.display.output import emit, warn
from orchestrator.cli.options import Json, Repo

commands = typer.Typer()


@commands.command()
def status(
    id: Annotated[str | None, typer.Argument(metavar="ID", help="One session, or one run with its tasks.")] = None,
    repo: Repo = None,
    everywhere: Annotated[
        bool, typer.Option("--all", help="Those of every repository, and chat's and doctor's own.")
    ] = False,
    json: Json = False,
) -> None:
    """Show sessions at a glance."""
    from orchestrator.cli.display import status_table
    from orchestrator.cli.display.missing_workers import unserved_warning
    from orchestrator.client.client import Client
    from orchestrator.views.listing import for_status

    with Client() as client:
        client.recover_if_idle()
        listed = client.sessions()
        if id:
            client.session(id)
            listed = [each for each in listed if id in (each["id"], each["run"])]
        elif not everywhere:
            listed = [each for each in status_table.in_repository(listed, repo) if not each["aside"]]
        listed = for_status(client.store, listed, id)
        now, unserved = client.store.now(), client.unserved()
        stranded = sorted(client.stranded() & {each["id"] for each in listed})
    if json:
        emit({"sessions": listed, "unserved": unserved, "stranded": stranded})
        return
    status_table.print_table(listed, bool(id) or everywhere, now)
    if unserved:
        warn(unserved_warning(unserved), "yellow")
    for each_id in stranded:
        warn(f"The worker of {each_id} has gone. To go on with it: greenloop resume {each_id}", "yellow")
