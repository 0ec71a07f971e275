"""`greenloop context`: prints what is, and was, in each agent's context."""

import textwrap
from typing import TYPE_CHECKING, Annotated, Any

import typer

from orchestrator.cli.display.output import emit, say
from orchestrator.cli.options import Id, Json, Repo
from orchestrator.core.text import plural

if TYPE_CHECKING:
    from orchestrator.core.context.history import History

commands = typer.Typer()


@commands.command()
def context(
    id: Id,
    full: Annotated[bool, typer.Option("--full", help="Each turn's whole text.")] = False,
    repo: Repo = None,
    json: Json = False,
) -> None:
    """Show the history of each agent's context, with all that the curator has taken out."""
    from orchestrator.client.client import Client
    from orchestrator.views.transcript import contexts

    with Client() as client:
        found = contexts(client.store, client.session(id.partition(".")[0]).id)
    if json:
        emit({"contexts": [_describe(*each) for each in found]})
        return
    for session, history in found:
        _print(session, history, full)
    say("\n* is in the context now." if found else "No agent has spoken in this session.")


def _describe(session: str, history: "History") -> dict[str, Any]:
    shown = ("number", "kind", "tokens", "pinned", "skipped", "compressed_into", "text")
    return {
        "session": session,
        "step": history.opening["step"],
        "tokens": history.tokens,
        "branch": history.branch,
        "branches": {name: [turn.number for turn in line] for name, line in history.branches.items()},
        "commits": [{name: getattr(turn, name) for name in shown} for turn in history.turns],
    }


def _print(session: str, history: "History", full: bool) -> None:
    about = f"{plural(history.tokens, 'token')}, on {history.branch}"
    say(f"\n── {history.opening['step']} [{session}]: {about}", "cyan", bold=True)
    latest = {turn.number: name for name, line in history.branches.items() for turn in line}
    for turn in history.turns:
        branch = latest.get(turn.number, history.branch)
        sent = branch == history.branch and not turn.skipped and turn.compressed_into is None
        say(f"{'*' if sent else ' '} {turn}" + ("" if branch == history.branch else f"  [left on {branch}]"))
        if full:
            say(textwrap.indent(turn.text, "      "))
