"""`greenloop workflows`: lists, checks and draws them."""

from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.display.output import emit, say
from orchestrator.cli.options import Json, Repo

if TYPE_CHECKING:
    from orchestrator.core.workflow.model import Workflow

commands = typer.Typer()
group = typer.Typer(help="List, check and draw workflows.", rich_markup_mode=None)
commands.add_typer(group, name="workflows")
Names = Annotated[list[str] | None, typer.Argument(metavar="NAME_OR_FILE", help="By default, all of them.")]


@group.callback(invoke_without_command=True)
def by_default(context: typer.Context, repo: Repo = None, json: Json = False) -> None:
    if context.invoked_subcommand is None:
        list_them(repo, json)
    else:
        context.default_map = {context.invoked_subcommand: {"repo": repo, "json": json}}


@group.command("list")
def list_them(repo: Repo = None, json: Json = False) -> None:
    """List the built-in workflows, and those in .greenloop/workflows."""
    found = _read(None, repo)
    if json:
        emit(
            {
                "workflows": [
                    {"name": name, "description": each.description, "steps": each.in_order()} for name, each in found
                ]
            }
        )
        return
    for name, workflow in found:
        say(f"{name:<{max(len(name) for name, _ in found)}}  {workflow.description}")


@group.command()
def check(names: Names = None, repo: Repo = None, json: Json = False) -> None:
    """Check that every step can be reached, every target exists and every cycle has a limit."""
    found = _read(names, repo)
    if json:
        emit({"checked": [name for name, _ in found]})
        return
    for name, workflow in found:
        queues = ", ".join(sorted(workflow.agents)) or "no agent"
        say(f"{name} is sound. Its steps run on the queues of {queues}.")


@group.command()
def draw(name: Annotated[str, typer.Argument(metavar="NAME_OR_FILE")], repo: Repo = None, json: Json = False) -> None:
    """Print a workflow as a Mermaid flowchart."""
    from orchestrator.core.workflow.mermaid import mermaid

    drawing = mermaid(_read([name], repo)[0][1])
    emit({"mermaid": drawing}) if json else say(drawing)


def _read(names: list[str] | None, repo: str | None) -> "list[tuple[str, Workflow]]":
    from contextlib import suppress
    from pathlib import Path

    from orchestrator.checkout.checkout import Checkout
    from orchestrator.core.errors import InputError
    from orchestrator.runs.request import OWN_WORKFLOWS, find_workflow
    from orchestrator.workflows import BUILT_IN

    root = Path(repo or ".")
    with suppress(InputError):
        root = Checkout.around(repo).root
    own = sorted(file.stem for file in (root / OWN_WORKFLOWS).glob("*.toml"))
    return [(name, find_workflow(name, root)[0]) for name in names or dict.fromkeys((*BUILT_IN, *own))]
