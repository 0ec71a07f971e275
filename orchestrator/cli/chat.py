"""The chat command."""

import typer

from orchestrator.cli.options import Repo

commands = typer.Typer()


@commands.command()
def chat(repo: Repo = None) -> None:
    """Say what you want, confirm it, and ask how it is going."""
    from orchestrator.cli.chatting import Chat, Keyboard
    from orchestrator.client import Client
    from orchestrator.core.errors import InputError
    from orchestrator.service.orders import find_checkout

    checkout = find_checkout(repo)
    if checkout is None:
        raise InputError("Chat works in a checkout. Clone the repository, and give its path.")
    checkout.head()
    checkout.settings()
    with Client() as client:
        raise typer.Exit(Chat(client, checkout, Keyboard()).run())
