"""`greenloop approve`, `reject`, `retry`, `cancel`, `pause` and `resume`.

Each is decided and stored in this process, so it answers at once.
"""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.display.output import emit, say
from orchestrator.cli.options import Id, Json, Repo
from orchestrator.core.text import one_line, printable

if TYPE_CHECKING:
    from orchestrator.client.client import Client
    from orchestrator.core.session import Session
    from orchestrator.runs.request import RunRequest

commands = typer.Typer()
Reason = Annotated[str, typer.Option(help="Kept with your answer, and passed on to the agents.")]


@commands.command()
def approve(
    id: Id,
    fix: Annotated[str | None, typer.Option(help="Your own fix, in place of the one proposed.")] = None,
    modify: Annotated[
        str | None, typer.Option(metavar="JSON", help="""The action's arguments to change, as in '{"last": 12}'.""")
    ] = None,
    reason: Reason = "",
    repo: Repo = None,
    json: Json = False,
) -> None:
    """Accept a proposal."""
    from orchestrator.cli.display.proposal_prompt import read_changes

    changes = ({} if modify is None else read_changes(modify)) | ({"fix": fix} if fix else {})
    _send("Approved", json, lambda client: client.approve(id, changes or None, reason), answering=True)


@commands.command()
def reject(id: Id, reason: Reason = "", repo: Repo = None, json: Json = False) -> None:
    """Turn a proposal down."""
    _send("Rejected", json, lambda client: client.reject(id, reason), answering=True)


@commands.command()
def retry(
    id: Id,
    advice: Annotated[str, typer.Option(help="What the agents should do differently.")] = "",
    repo: Repo = None,
    json: Json = False,
) -> None:
    """Try a stuck, failed, cancelled or waiting task again."""
    _send("Retrying", json, lambda client: client.retry(id, advice), answering=True)


@commands.command()
def cancel(id: Id, repo: Repo = None, json: Json = False) -> None:
    """End a task or a run. What has landed stays."""
    _send("Cancelled", json, lambda client: client.cancel(id))


@commands.command()
def pause(id: Id, repo: Repo = None, json: Json = False) -> None:
    """Stop a task or a run once its agent has finished its current turn."""
    _send("Paused", json, lambda client: client.pause(id), pausing=True)


@commands.command()
def resume(id: Id, repo: Repo = None, json: Json = False) -> None:
    """Go on with what was paused."""
    _send("Resumed", json, lambda client: client.resume(id), resuming=True)


def _send(
    done: str,
    json: bool,
    request: "Callable[[Client], Session]",
    pausing: bool = False,
    resuming: bool = False,
    answering: bool = False,
) -> None:
    from orchestrator.cli.display.next_commands import command_to_continue
    from orchestrator.client.client import Client

    with Client() as client:
        session = request(client)
        run = client.session(session.run) if session.run else session
        going_on = _way_to_go_on(client, run) if answering and not json else None
    if json:
        emit({"id": session.id, "status": session.status})
        return
    if pausing and session.end:
        later = " A retry will find it paused." if session.board and session.end != "done" else ""
        say(f"{session.id} has ended ({session.end}), so there is nothing to pause.{later}")
        return
    say(f"{done}: {session.spec.title} [{session.id}]")
    if session.cancelling:
        say("It ends as soon as the commit that is landing has landed.")
    elif session.proposal and resuming:
        say("It still waits for an answer: greenloop proposals")
    elif going_on and _confirms(f"Go on with {one_line(run.spec.title, 60)} now?"):
        from orchestrator.cli.foreground.follow import run_in_foreground

        raise typer.Exit(run_in_foreground(going_on, (), json, again=command_to_continue(run)))
    elif session.hold and not session.proposal and session.hold.kind != "slot":
        say(session.hold.reason)
    elif run.paused and not run.end and not pausing:
        say(f"The work goes on with the next `{command_to_continue(run)}`.")


def _way_to_go_on(client: "Client", run: "Session") -> "Callable[[], RunRequest] | None":
    """A reader of the request that resumes a paused local run, if a person is at the terminal to be offered that."""
    from orchestrator.runs.paused_runs import resumer

    at_a_terminal = sys.stdin.isatty() and sys.stderr.isatty()
    return resumer(client.store, run) if at_a_terminal and client.is_local and run.paused and not run.end else None


def _confirms(question: str) -> bool:
    try:
        return typer.confirm(printable(question), default=True, err=True)
    except typer.Abort:
        say()
        return False
