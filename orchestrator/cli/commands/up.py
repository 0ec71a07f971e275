"""`greenloop up`: runs every part of a fleet on this machine."""

import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.commands.flower import Address, Port, silence_flower, start_flower
from orchestrator.cli.display.output import emit, warn
from orchestrator.cli.interrupts import stop_signal
from orchestrator.cli.options import Json, Modules, Repo
from orchestrator.core.errors import OrchestratorError

if TYPE_CHECKING:
    pass

commands = typer.Typer()


@commands.command()
def up(
    address: Address = "127.0.0.1",
    port: Port = 5555,
    serve_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="The dashboard's: 8765, or 0 with --port 0.")
    ] = None,
    modules: Modules = None,
    repo: Repo = None,
    json: Json = False,
) -> None:
    """Run all the parts on this machine, until Ctrl-C.

    They are Redis (unless GREENLOOP_REDIS_URL is set), an orchestrator, a worker, Flower and `serve`.
    """
    from orchestrator.cli.commands import serve
    from orchestrator.local.supervisor import find_redis
    from orchestrator.local.up import host_fleet_engine, host_local_engine
    from orchestrator.store.connection import connect
    from orchestrator.store.environment import read_environment

    stop, environment = stop_signal(), read_environment()
    with find_redis(environment, modules or ()) as (url, local):
        store = connect(url)
        page = start_flower(store, address, port, environment)
        hosting = host_local_engine(local, store, environment) if local else host_fleet_engine(modules or ())
        dashboard = serve.serve_in_background(
            url, address, (port and serve.PORT) if serve_port is None else serve_port, repo, json
        )
        with hosting as engine, dashboard as site, engine.log.open(errors="replace") as log:
            log.seek(0, os.SEEK_END)
            if local:
                warn(f"Commands on this machine find it. For other services, its URL is in {local.url_file}")
            if json:
                emit(page.address_json() | serve.address_json(site))
            else:
                page.print_address()
                serve.print_address(site)
            sys.stdout.flush()
            while not stop.wait(0.2):
                sys.stderr.write(log.read())
                if not engine.running():
                    raise OrchestratorError(f"The worker or the orchestrator keeps stopping: {engine.log_tail()}")
            silence_flower()
