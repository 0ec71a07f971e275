"""`greenloop tasks`: previews the open tasks of a list."""

import typer

from orchestrator.cli.display.output import emit, say, warn
from orchestrator.cli.options import Json, ListFile, Repo

commands = typer.Typer()


@commands.command()
def tasks(list_file: ListFile = None, repo: Repo = None, json: Json = False) -> None:
    """Show the open tasks, as `run` would take them."""
    from orchestrator.runs.preview import preview

    found, warnings = preview(repo, list_file)
    if json:
        emit({"tasks": found, "warnings": warnings})
        return
    rows = [
        f"{task['line']:>5}  {task['text']}"
        + ("  [parallel]" if task["parallel"] else "")
        + (f"  [after line {', '.join(map(str, task['depends_on']))}]" if task["depends_on"] else "")
        for task in found
    ]
    say("\n".join(rows) or "No task is open.")
    for warning in warnings:
        warn(warning, "yellow")
