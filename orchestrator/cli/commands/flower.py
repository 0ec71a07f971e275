"""`greenloop flower`: runs Flower, Celery's monitor."""

import logging
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from orchestrator.cli.display.output import emit, say, warn
from orchestrator.cli.entry_points import load_entry_point
from orchestrator.cli.interrupts import stop_signal
from orchestrator.cli.options import Json, Repo
from orchestrator.cli.watchdog import Watchdog, arm_watchdog
from orchestrator.core.errors import InputError

if TYPE_CHECKING:
    from orchestrator.store.connection import Store
    from orchestrator.store.environment import Environment

commands = typer.Typer()
FLOWER_USER = "greenloop"
Address = Annotated[str, typer.Option(help="Flower's address. Any but loopback needs GREENLOOP_FLOWER_LOGIN.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="Flower's port. With 0, any that is free.")]


class FlowerPage(NamedTuple):
    """Where Flower listens, and where its password is kept."""

    url: str
    password_file: Path | None
    """The file with the generated password. None if the login is the user's own."""

    def address_json(self) -> dict[str, str | None]:
        return {"flower": self.url, "flower_password_file": str(self.password_file) if self.password_file else None}

    def print_address(self) -> None:
        say(f"Flower is at {self.url}")
        if self.password_file:
            warn(f'Log in to Flower as "{FLOWER_USER}", with the password in {self.password_file}')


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
        page = start_flower(connect(url), address, port, environment)
        emit(page.address_json()) if json else page.print_address()
        sys.stdout.flush()
        arm_watchdog(url, "flower", watchdog)
        stop.wait()
        silence_flower()


def silence_flower() -> None:
    """Stops Flower's logging.

    It lasts as long as the process, and would report the embedded Redis's end as an error.
    """
    logging.getLogger("flower").setLevel(logging.CRITICAL)


def start_flower(store: "Store", address: str, port: int, environment: "Environment") -> FlowerPage:
    """Starts Flower on a thread. Unless the user has set a login, it gets a password that is made on first use."""
    from orchestrator.web.access import load_or_create_secret

    if environment.flower_login:
        return FlowerPage(load_entry_point("flower")(store, address, port, environment.flower_login), None)
    if not _is_loopback(address):
        raise InputError(f"Flower can cancel sessions, so on {address} it needs GREENLOOP_FLOWER_LOGIN=user:password.")
    file = environment.data / "flower-password"
    return FlowerPage(
        load_entry_point("flower")(store, address, port, f"{FLOWER_USER}:{load_or_create_secret(file)}"), file
    )


def _is_loopback(host: str) -> bool:
    import ipaddress

    try:
        return host == "localhost" or ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
