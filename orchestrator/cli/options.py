"""The options that commands share."""

import sys
from typing import Annotated, Literal

import typer

Repo = Annotated[
    str | None,
    typer.Option(
        "--repo", metavar="PATH_OR_URL", help="The repository. By default, the one around the working directory."
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Id = Annotated[str, typer.Argument(metavar="ID", help="As `greenloop status` shows it.")]
ListFile = Annotated[
    str | None,
    typer.Argument(metavar="LIST", help="The task list. By default tasks.md, or workflow/tasks.md if that exists."),
]
Autonomy = Annotated[
    Literal["manual", "collaborative", "autonomous"] | None,
    typer.Option(help="Who decides when a task keeps failing. By default, collaborative."),
]
WorkflowName = Annotated[str, typer.Option("--workflow", metavar="NAME_OR_FILE", help="The workflow for each task.")]
Modules = Annotated[
    list[str] | None,
    typer.Option("--import", metavar="MODULE", help="A module whose functions a workflow may use as steps."),
]
Parallel = Annotated[
    int, typer.Option(min=1, max=256, metavar="N", help="How many independent tasks to work on at once.")
]
Model = Annotated[str | None, typer.Option("--model", metavar="NAME", help="The model for every agent.")]
Budget = Annotated[
    float | None, typer.Option("--budget", metavar="USD", help="The most that the run may spend. By default, 20.")
]
For = Annotated[
    str | None, typer.Option("--for", metavar="DURATION", help="Start no new task after this long, as in 5h or 90m.")
]
Pr = Annotated[
    bool, typer.Option("--pr", help="Push the branch, keep one pull request for it, and answer its reviews.")
]
Detach = Annotated[bool, typer.Option("--detach", help="Print the run's id and leave it running.")]
Apply = Annotated[bool, typer.Option("--apply", help="At the end, merge the branch into the checkout.")]


def text_of(argument: str) -> str:
    """The argument itself or, for `-`, all of standard input."""
    if argument != "-":
        return argument
    return sys.stdin.buffer.read().decode("utf-8-sig", errors="replace") if sys.stdin else ""
