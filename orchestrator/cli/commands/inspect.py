"""The commands that only look."""

from typing import Annotated

import typer

from orchestrator.cli.display.output import emit, say, warn
from orchestrator.cli.options import Id, Json, ListFile, Repo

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


@commands.command()
def status(
    id: Annotated[str | None, typer.Argument(metavar="[ID]", help="One session, or one run with its tasks.")] = None,
    repo: Repo = None,
    everywhere: Annotated[
        bool, typer.Option("--all", help="Those of every repository, and chat's and doctor's own.")
    ] = False,
    json: Json = False,
) -> None:
    """Show sessions at a glance."""
    from orchestrator.cli.display import status_table
    from orchestrator.cli.display.missing_workers import unserved_warning
    from orchestrator.client.client import Client
    from orchestrator.store import sessions, timers
    from orchestrator.views.session import is_aside

    with Client() as client:
        client.at_rest()
        listed = client.sessions()
        if id:
            client.session(id)
            listed = [each for each in listed if id in (each["id"], each["run"])]
        elif not everywhere:
            listed = [each for each in status_table.in_repository(listed, repo) if not is_aside(each)]
        recent = [id] if id else [each["id"] for each in listed[-40:] if not each["run"]]
        notices = {each.id: each.notices for each in sessions.load_readable(client.store, recent)[0].values()}
        now, unserved = client.store.now(), [] if client.is_local else timers.unserved(client.store)
        stranded = sorted(client.stranded() & {each["id"] for each in listed})
    for each in listed:
        each["unproven"] = each["workflow"] == "claude" and each["run"] is None
        each |= {"notices": said} if (said := notices.get(each["id"])) else {}
    if json:
        emit({"sessions": listed, "unserved": unserved, "stranded": stranded})
        return
    status_table.print_table(listed, bool(id) or everywhere, now)
    if unserved:
        warn(unserved_warning(unserved), "yellow")
    for each_id in stranded:
        warn(f"The worker of {each_id} has gone. To go on with it: greenloop resume {each_id}", "yellow")


@commands.command()
def show(id: Id, repo: Repo = None, json: Json = False) -> None:
    """Show one session's history, verdicts and diff."""
    from orchestrator.cli.display.session import print_account
    from orchestrator.client.client import Client
    from orchestrator.views.session import account

    with Client() as client:
        client.at_rest()
        session = client.session(id.partition(".")[0])
        document = account(client.store, session)
        report = client.report(session.id) if session.board else None
    if json:
        emit(document | ({"tasks": report.document()["tasks"]} if report else {}))
    else:
        print_account(session, document, report)


@commands.command()
def logs(
    id: Id,
    follow: Annotated[
        bool | None, typer.Option("--follow/--no-follow", "-f", help="Stay while it runs. On by default at a terminal.")
    ] = None,
    repo: Repo = None,
    json: Json = False,
) -> None:
    """Show what the agents of a session say and do."""
    import sys

    from orchestrator.cli.display import transcript
    from orchestrator.client.client import Client

    with Client() as client:
        entries = transcript.read(client, id, not json and (sys.stdout.isatty() if follow is None else follow))
        if json:
            emit({"entries": list(entries)})
        else:
            for entry in entries:
                transcript.print_entry(entry)


@commands.command()
def proposals(repo: Repo = None, json: Json = False) -> None:
    """List the decisions that wait for a person."""
    from orchestrator.cli.display.proposal_prompt import wording
    from orchestrator.cli.display.run_report import next_moves
    from orchestrator.cli.display.status_table import in_repository
    from orchestrator.client.client import Client

    with Client() as client:
        here = {each["id"] for each in in_repository(client.sessions(), repo)}
        waiting = [(each, client.session(each.session)) for each in client.proposals() if each.session in here]
    if json:
        emit({"proposals": [proposal.model_dump(mode="json") for proposal, _ in waiting]})
        return
    for proposal, session in waiting:
        say(f"{proposal.id}  {session.spec.title}", "yellow", bold=True)
        say(f"{wording(proposal)}\n{next_moves(session)}\n")
    if not waiting:
        say("Nothing waits for you.")
