"""`greenloop keep-engine`, a hidden command: keeps a local engine running after its command has ended."""

from typing import TYPE_CHECKING

import typer

from orchestrator.cli.options import Modules

if TYPE_CHECKING:
    pass

commands = typer.Typer()


@commands.command(hidden=True)
def keep_engine(engine: str, modules: Modules = None) -> None:
    """Keep a local engine running while it has a job under way."""
    from orchestrator.client.client import Client

    with Client(modules=modules or ()) as client:
        client.keep_engine(engine, lambda: print("ready", flush=True))
