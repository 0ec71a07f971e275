"""`greenloop clean`: removes caches and old runs."""

from typing import Annotated

import typer

from orchestrator.cli.display.output import emit, say
from orchestrator.cli.entry_points import load_entry_point
from orchestrator.cli.options import Json, Repo

commands = typer.Typer()
KEPT_DAYS = 7


@commands.command()
def clean(
    days: Annotated[
        float | None,
        typer.Option(min=0, help="Keep the runs that ended within this many days. By default 7; in a fleet, all."),
    ] = None,
    repo: Repo = None,
    json: Json = False,
) -> None:
    """Remove this machine's caches, and old runs."""
    from orchestrator.client.client import Client
    from orchestrator.client.housekeeping import expire_runs
    from orchestrator.core.text import plural

    with Client() as client:
        freed, left = load_entry_point("trim")(client.environment.cache)
        # A fleet's sessions are other people's too.
        days = KEPT_DAYS if days is None and client.is_local else days
        runs = 0 if days is None else expire_runs(client.store, days * 86400)
    if json:
        emit({"freed_bytes": freed, "bytes_in_use": left, "runs": runs})
    else:
        in_use = f" {left / 1e6:,.0f} MB are in use, and stay." if left else ""
        say(f"Removed {freed / 1e6:,.0f} MB of caches and {plural(runs, 'old run')}.{in_use}")
