"""`greenloop orchestrator`: runs one orchestrator of a fleet."""

import threading
from typing import TYPE_CHECKING

import typer

from orchestrator.cli.interrupts import stop_signal
from orchestrator.cli.options import Json, Repo
from orchestrator.cli.watchdog import Watchdog, arm_watchdog

if TYPE_CHECKING:
    pass

commands = typer.Typer()


@commands.command()
def orchestrator(watchdog: Watchdog = None, repo: Repo = None, json: Json = False) -> None:
    """Run an orchestrator against GREENLOOP_REDIS_URL."""
    from orchestrator.service.engine import Orchestrator
    from orchestrator.service.intake import serve_intake
    from orchestrator.service.logs import start_logging
    from orchestrator.store.connection import connect
    from orchestrator.store.environment import read_environment

    stop, environment = stop_signal(), read_environment()
    store = connect(environment.fleet_url())
    engine = Orchestrator(store, environment)
    arm_watchdog(store.url, "orchestrator", watchdog)
    start_logging("The orchestrator is ready", json)
    threading.Thread(target=serve_intake, args=(store, environment.keep_days * 86400, stop), daemon=True).start()
    engine.serve(stop)
