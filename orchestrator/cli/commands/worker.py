"""`greenloop worker`: runs one worker of a fleet."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.entry_points import load_entry_point
from orchestrator.cli.options import Json, Modules, Repo
from orchestrator.cli.watchdog import Watchdog, arm_watchdog
from orchestrator.core.errors import InputError

if TYPE_CHECKING:
    pass

commands = typer.Typer()


@commands.command()
def worker(
    agents: Annotated[str, typer.Option(help="The agents to serve, as in coder,reviewer. By default, all.")] = "",
    concurrency: Annotated[int, typer.Option(min=1, help="How many model steps to run at once.")] = 32,
    test_runs: Annotated[
        int, typer.Option(min=1, help="How many test runs at once. By default, one for each core.")
    ] = os.cpu_count() or 1,
    watchdog: Watchdog = None,
    modules: Modules = None,
    repo: Repo = None,
    json: Json = False,
) -> None:
    """Run a Celery worker against GREENLOOP_REDIS_URL."""
    import re

    from orchestrator.service.logs import start_logging
    from orchestrator.store.connection import connect
    from orchestrator.store.environment import read_environment

    names = agents.replace(",", " ").split()
    if bad := [name for name in names if not re.fullmatch(r"[a-z][a-z0-9_-]*", name) or name == "intake"]:
        raise InputError(f'"{bad[0]}" is not the name of an agent.')
    environment = read_environment()
    store = connect(environment.fleet_url())
    start_logging(f"The worker serves {', '.join(names) or 'every agent'}", json)
    arm_watchdog(store.url, names[0] if names else "git", watchdog)
    load_entry_point("worker")(store, environment, names, concurrency, test_runs, modules or ())
