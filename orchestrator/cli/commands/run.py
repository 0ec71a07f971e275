"""The commands that start work."""

import warnings
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from orchestrator.cli.display.output import emit, say, warn
from orchestrator.cli.options import Autonomy, Detach, Json, ListFile, Modules, Parallel, Pr, Repo, WorkflowName
from orchestrator.core.errors import InputError

commands = typer.Typer()
Apply = Annotated[bool, typer.Option("--apply", help="At the end, merge the branch into the checkout.")]


@commands.command()
def run(
    list_file: ListFile = None,
    repo: Repo = None,
    autonomy: Autonomy = None,
    parallel: Parallel = 1,
    only: Annotated[list[str] | None, typer.Option(help="Take only the tasks with this id, line or heading.")] = None,
    workflow: WorkflowName = "tdd",
    apply: Apply = False,
    pr: Pr = False,
    detach: Detach = False,
    modules: Modules = None,
    json: Json = False,
) -> None:
    """Work through a task list. Run again, it goes on where it stopped."""
    from orchestrator.cli.foreground.follow import attend
    from orchestrator.core.proposals import AutonomyLevel
    from orchestrator.runs.request import list_reader, list_request

    level = AutonomyLevel(autonomy) if autonomy else None
    request = partial(list_request, repo, workflow=workflow, autonomy=level, parallel=parallel, only=tuple(only or ()))
    raise typer.Exit(attend(list_reader(request, list_file), modules or (), json, pr, detach, apply))


@commands.command()
def component(
    design: Annotated[str, typer.Argument(metavar="DESIGN", help="A design document, or a folder of them.")],
    repo: Repo = None,
    autonomy: Autonomy = None,
    parallel: Parallel = 1,
    workflow: WorkflowName = "component",
    again: Annotated[
        bool, typer.Option("--again", help="Build it anew, though a run has ended on this design.")
    ] = False,
    apply: Apply = False,
    pr: Pr = False,
    detach: Detach = False,
    modules: Modules = None,
    json: Json = False,
) -> None:
    """Build a component from its design document."""
    from orchestrator.cli.foreground.follow import attend
    from orchestrator.core.proposals import AutonomyLevel
    from orchestrator.runs.components import design_request

    level = AutonomyLevel(autonomy) if autonomy else None
    request = partial(design_request, repo, design, level, parallel, workflow, again)
    raise typer.Exit(attend(request, modules or (), json, pr, detach, apply))


@commands.command()
def submit(
    workflow: WorkflowName = "tdd",
    input: Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="As in task='Add slugify'.")] = None,
    key: Annotated[str | None, typer.Option(help="The same key twice is one session.")] = None,
    repo: Repo = None,
    modules: Modules = None,
    json: Json = False,
) -> None:
    """Queue one job and print its id."""
    from orchestrator.cli.commands.submit import check_input
    from orchestrator.client.client import Client

    if malformed := [pair for pair in input or () if "=" not in pair]:
        raise InputError(f'--input takes KEY=VALUE, as in task="Add slugify", not: {malformed[0]}')
    values = dict(pair.split("=", 1) for pair in input or ())
    with Client(modules=modules or ()) as client, warnings.catch_warnings(record=True) as caught:
        check_input(client.store, repo or ".", workflow, values, key)
        id = client.submit(workflow=workflow, repo=repo or ".", input=values, key=key)
    for warning in caught:
        warn(str(warning.message), "yellow")
    emit({"id": id}) if json else say(id)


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

    from orchestrator.cli.entry_points import part
    from orchestrator.cli.foreground.follow import attend
    from orchestrator.runs.request import list_request

    folder = (repo or Path(tempfile.mkdtemp(prefix="greenloop-demo-"))).resolve()
    with part("demo")(folder, live) as environment:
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
        kept = {name: value for name, value in environment.items() if not name.startswith("GREENLOOP_")}
        os.environ.clear()
        os.environ.update(kept, GREENLOOP_HOME=home)
        os.chdir(folder)
        status = attend(lambda: list_request(None, None), (), json)
    warn(f"\nTo look around:  cd {folder} && export GREENLOOP_HOME={home} && greenloop status")
    raise typer.Exit(status)
