"""The commands that run the long-lived parts."""

import logging
import os
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from orchestrator.cli.display.output import emit, say, warn
from orchestrator.cli.entry_points import part
from orchestrator.cli.interrupts import stop_signal
from orchestrator.cli.options import Json, Modules, Repo
from orchestrator.cli.watchdog import Watchdog, guard
from orchestrator.core.errors import InputError, OrchestratorError

if TYPE_CHECKING:
    from orchestrator.store.connection import Store
    from orchestrator.store.environment import Environment

commands = typer.Typer()
FLOWER_USER = "greenloop"
Address = Annotated[str, typer.Option(help="Flower's address. Any but loopback needs GREENLOOP_FLOWER_LOGIN.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="Flower's port. With 0, any that is free.")]


class FlowerPage(NamedTuple):
    url: str
    password_file: Path | None
    """None if the login is the user's own."""

    def whereabouts(self) -> dict[str, str | None]:
        return {"flower": self.url, "flower_password_file": str(self.password_file) if self.password_file else None}

    def say_where(self) -> None:
        say(f"Flower is at {self.url}")
        if self.password_file:
            warn(f'Log in to Flower as "{FLOWER_USER}", with the password in {self.password_file}')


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
    guard(store.url, "orchestrator", watchdog)
    start_logging("The orchestrator is ready", json)
    threading.Thread(target=serve_intake, args=(store, environment.keep_days * 86400, stop), daemon=True).start()
    engine.serve(stop)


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
    guard(store.url, names[0] if names else "git", watchdog)
    part("worker")(store, environment, names, concurrency, test_runs, modules or ())


@commands.command()
def flower(
    address: Address = "127.0.0.1", port: Port = 5555, watchdog: Watchdog = None, repo: Repo = None, json: Json = False
) -> None:
    """Watch steps, queues and workers in a browser."""
    from orchestrator.local.supervisor import find_redis
    from orchestrator.store.connection import connect
    from orchestrator.store.environment import read_environment

    stop, environment = stop_signal(), read_environment()
    with find_redis(environment) as (url, _):
        page = _start_flower(connect(url), address, port, environment)
        emit(page.whereabouts()) if json else page.say_where()
        sys.stdout.flush()
        guard(url, "flower", watchdog)
        stop.wait()
        _hush_flower()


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
    from orchestrator.local.supervisor import find_redis, host_fleet_engine, host_local_engine
    from orchestrator.store.connection import connect
    from orchestrator.store.environment import read_environment

    stop, environment = stop_signal(), read_environment()
    with find_redis(environment, modules or ()) as (url, local):
        store = connect(url)
        page = _start_flower(store, address, port, environment)
        hosting = host_local_engine(local, store, environment) if local else host_fleet_engine(modules or ())
        dashboard = serve.beside(url, address, (port and serve.PORT) if serve_port is None else serve_port, repo, json)
        with hosting as engine, dashboard as site, engine.log.open(errors="replace") as log:
            log.seek(0, os.SEEK_END)
            if local:
                warn(f"Commands on this machine find it. For other services, its URL is in {local.url_file}")
            if json:
                emit(page.whereabouts() | serve.whereabouts(site))
            else:
                page.say_where()
                serve.say_where(site)
            sys.stdout.flush()
            while not stop.wait(0.2):
                sys.stderr.write(log.read())
                if not engine.running():
                    raise OrchestratorError(f"The worker or the orchestrator keeps stopping: {engine.log_tail()}")
            _hush_flower()


@commands.command()
def health(
    role: Annotated[str, typer.Argument(help="orchestrator, flower, serve, or an agent that the worker serves.")],
    live: Annotated[bool, typer.Option("--live", help="For a liveness probe: also pass while Redis is away.")] = False,
    repo: Repo = None,
    json: Json = False,
) -> None:
    """Check a part on this host. Exits with 0 if Redis has heard from it in the last 15 s."""
    from orchestrator.local.supervisor import find_redis
    from orchestrator.service.liveness import is_stuck
    from orchestrator.store import timers
    from orchestrator.store.connection import connect
    from orchestrator.store.environment import read_environment

    with find_redis(read_environment()) as (url, _):
        healthy = not is_stuck(url, role) if live else timers.is_present(connect(url), timers.on_this_host(role))
    silence = f"No {role} on this host has been heard from for {timers.PRESENCE_SECONDS} s."
    emit({"healthy": healthy}) if json else say("healthy" if healthy else silence)
    raise typer.Exit(0 if healthy else 1)


@commands.command(hidden=True)
def attend(engine: str, modules: Modules = None) -> None:
    """Keep a local engine running while it has a job under way."""
    from orchestrator.client.client import Client

    with Client(modules=modules or ()) as client:
        client.keep_engine(engine, lambda: print("ready", flush=True))


def _hush_flower() -> None:
    """It lasts as long as the process, and would report the embedded Redis's end as an error."""
    logging.getLogger("flower").setLevel(logging.CRITICAL)


def _start_flower(store: "Store", address: str, port: int, environment: "Environment") -> FlowerPage:
    """With no login of the user's, Flower gets a password that is made on first use."""
    from orchestrator.web.access import kept_secret

    if environment.flower_login:
        return FlowerPage(part("flower")(store, address, port, environment.flower_login), None)
    if not _is_loopback(address):
        raise InputError(f"Flower can cancel sessions, so on {address} it needs GREENLOOP_FLOWER_LOGIN=user:password.")
    file = environment.data / "flower-password"
    return FlowerPage(part("flower")(store, address, port, f"{FLOWER_USER}:{kept_secret(file)}"), file)


def _is_loopback(host: str) -> bool:
    import ipaddress

    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
