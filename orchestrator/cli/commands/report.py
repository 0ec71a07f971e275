"""`greenloop report`: prints a run's report as Markdown."""

from typing import TYPE_CHECKING

import typer

from orchestrator.cli.display.output import emit, say
from orchestrator.cli.options import Id, Json, Repo

if TYPE_CHECKING:
    pass

commands = typer.Typer()


@commands.command()
def report(id: Id, repo: Repo = None, json: Json = False) -> None:
    """Print a run's report as Markdown."""
    from orchestrator.client.client import Client
    from orchestrator.views.markdown import markdown

    with Client() as client:
        found = client.report(client.session(id).run or id)
    emit(found.document() | {"markdown": markdown(found)}) if json else say(markdown(found), end="")
