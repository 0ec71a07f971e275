"""`greenloop demo`: a run on a sample project."""

from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.display.output import warn
from orchestrator.cli.options import Json

commands = typer.Typer()


@commands.command()
def demo(
    live: Annotated[
        bool, typer.Option("--live", help="Use Claude, with your ANTHROPIC_API_KEY, at a small cost.")
    ] = False,
    repo: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Where to make the sample. By default, a new temporary folder."),
    ] = None,
    json: Json = False,
) -> None:
    """Run greenloop on a sample project, with a scripted model."""
    import os
    import tempfile

    from orchestrator.cli.entry_points import load_entry_point
    from orchestrator.cli.foreground.follow import run_in_foreground
    from orchestrator.runs.request import list_request

    folder = (repo or Path(tempfile.mkdtemp(prefix="greenloop-demo-"))).resolve()
    with load_entry_point("demo")(folder, live) as environment:
        if live:
            warn("This demo uses Claude, and spends real money.", "yellow")
        else:
            warn(
                "This demo's model is scripted: its replies are written in advance, and the cost is not real.",
                "yellow",
            )
            warn(
                "All else is real: Redis, Celery, git, the sandbox and the tests. `greenloop demo --live` uses Claude.",
                "yellow",
            )
        warn(f"The sample project is in {folder}\n")
        # Its own engine, so that it meets neither a fleet nor the user's sessions. That lies outside the sample, as
        # tools look for a manifest in the folders above a workspace, and Landlock lets them see it but not read it.
        home = tempfile.mkdtemp(prefix="greenloop-demo-home-")
        for_the_model = ("GREENLOOP_PROVIDER", "GREENLOOP_SILENCE_SECONDS", "GREENLOOP_PRICES") if live else ()
        kept = {
            name: value
            for name, value in environment.items()
            if name in for_the_model or not name.startswith("GREENLOOP_")
        }
        os.environ.clear()
        os.environ.update(kept, GREENLOOP_HOME=home)
        os.chdir(folder)
        status = run_in_foreground(lambda: list_request(None, None), (), json)
    warn(f"\nTo look around:  cd {folder} && export GREENLOOP_HOME={home} && greenloop status")
    raise typer.Exit(status)
