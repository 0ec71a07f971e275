"""`greenloop serve`: runs the dashboard, the HTTP API and the signals."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.display.output import emit, say
from orchestrator.cli.options import Json, Modules, Repo
from orchestrator.cli.watchdog import Watchdog, arm_watchdog
from orchestrator.core.errors import InputError

if TYPE_CHECKING:
    from orchestrator.web.server import ServerAddress

commands = typer.Typer()
PORT = 8765


@commands.command()
def serve(
    address: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="With 0, any that is free.")] = PORT,
    watchdog: Watchdog = None,
    modules: Modules = None,
    repo: Repo = None,
    json: Json = False,
) -> None:
    """Serve the dashboard and the HTTP API. It also gives metrics and sends webhooks, until Ctrl-C."""
    import structlog

    from orchestrator.cli.interrupts import stop_signal
    from orchestrator.client.client import Client
    from orchestrator.store.connection import OUTAGES
    from orchestrator.web.server import serving

    stop, offered = stop_signal(), repository_name(repo)
    with Client(modules=modules or ()) as client, serving(client, address, port, offered, json) as site:
        emit(address_json(site)) if json else print_address(site)
        arm_watchdog(client.store.url, "serve", watchdog)
        while not stop.wait(0.25):
            try:
                with suppress(*OUTAGES):
                    client.run_engine_on_demand()
            except InputError as error:
                structlog.get_logger().warning("The work waits", reason=str(error))
                stop.wait(10)


@contextmanager
def serve_in_background(
    redis_url: str, address: str, port: int, repo: str | None, json: bool
) -> Iterator["ServerAddress"]:
    """Serves on threads, for a command that keeps the engine running itself."""
    from orchestrator.client.client import Client
    from orchestrator.web.server import serving

    with Client(redis_url) as client, serving(client, address, port, repository_name(repo), json) as site:
        yield site


def repository_name(repo: str | None) -> str:
    from orchestrator.runs.request import find_checkout

    with suppress(*([] if repo else [InputError])):
        return str(checkout.root) if (checkout := find_checkout(repo)) else repo or ""
    return ""


def address_json(site: "ServerAddress") -> dict[str, str | None]:
    return {"dashboard": site.url, "token_file": str(site.token_file) if site.token_file else None}


def print_address(site: "ServerAddress") -> None:
    # Only a terminal gets the token, as anything else is probably a log.
    say(f"The dashboard is at {site.login_url if sys.stdout.isatty() else site.url}")
    say(f"Its token is in {site.token_file or 'GREENLOOP_API_TOKEN'}")
