"""`greenloop health`: a readiness or liveness probe."""

from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.display.output import emit, say
from orchestrator.cli.options import Json, Repo

if TYPE_CHECKING:
    pass

commands = typer.Typer()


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
    from orchestrator.store.connection import connect
    from orchestrator.store.environment import read_environment
    from orchestrator.views.fleet import PRESENCE_SECONDS, is_alive_here

    with find_redis(read_environment()) as (url, _):
        healthy = not is_stuck(url, role) if live else is_alive_here(connect(url), role)
    silence = f"No {role} on this host has been heard from for {PRESENCE_SECONDS} s."
    emit({"healthy": healthy}) if json else say("healthy" if healthy else silence)
    raise typer.Exit(0 if healthy else 1)
