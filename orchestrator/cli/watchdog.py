"""The `--watchdog` option, with which a server exits once it is stuck, so that it is restarted."""

from typing import Annotated

import typer

Watchdog = Annotated[
    int | None,
    typer.Option(
        min=1,
        max=86_400,
        metavar="SECONDS",
        envvar="GREENLOOP_WATCHDOG_SECONDS",
        help="Exit, to be restarted, once `health --live` has failed for that long.",
    ),
]


def arm_watchdog(url: str, role: str, seconds: int | None) -> None:
    if seconds:
        from orchestrator.service.liveness import start_watchdog

        start_watchdog(url, role, seconds)
