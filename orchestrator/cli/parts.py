"""The commands that run the long-lived parts."""

import os
from typing import Annotated, Any

import typer

from orchestrator.cli.options import Json, Modules, Repo
from orchestrator.core.errors import InputError

commands = typer.Typer()


def part(name: str) -> Any:
    """What `workers` offers to the command line, through an entry point, as this package never imports that one."""
    from importlib.metadata import distribution

    return distribution("greenloop").entry_points.select(group="greenloop.parts")[name].load()


@commands.command()
def orchestrator(repo: Repo = None, json: Json = False) -> None:
    """Run an orchestrator against GREENLOOP_REDIS_URL."""
    import signal
    import threading

    from orchestrator.service.engine import Orchestrator
    from orchestrator.service.intake import serve_intake
    from orchestrator.service.logs import start_logging
    from orchestrator.store.connection import connect
    from orchestrator.store.environment import read_environment

    stop, environment = threading.Event(), read_environment()
    for name in (signal.SIGINT, signal.SIGTERM):
        signal.signal(name, lambda *_: stop.set())
    store = connect(environment.fleet_url())
    engine = Orchestrator(store, environment)
    start_logging("The orchestrator is ready", json)
    threading.Thread(target=serve_intake, args=(store, stop), daemon=True).start()
    engine.serve(stop)


@commands.command()
def worker(
    agents: Annotated[str, typer.Option(help="The agents to serve, as in coder,reviewer. By default, all.")] = "",
    concurrency: Annotated[int, typer.Option(min=1, help="How many model steps to run at once.")] = 32,
    test_runs: Annotated[
        int, typer.Option(min=1, help="How many test runs at once. By default, one for each core.")
    ] = os.cpu_count() or 1,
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
    part("worker")(store, environment, names, concurrency, test_runs, modules or ())


@commands.command(hidden=True)
def attend(modules: Modules = None) -> None:
    """Keep the local engine running while a job is under way."""
    import time

    from orchestrator.client import Client

    with Client(modules=modules or ()) as client:
        client.start_engine()
        print("ready", flush=True)
        # It is looked at twice, as a task may have told its run something that the run has not heard yet.
        quiet = 0
        while quiet < 2:
            client.check_engine()
            time.sleep(0.25)
            quiet = 0 if client.unattended() else quiet + 1
