"""`greenloop takeover`: hands a task to its owner, and lands their fix."""

from __future__ import annotations

import shlex
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from orchestrator.cli.display.output import emit, say, warn
from orchestrator.cli.options import Id, Json, Repo
from orchestrator.core.errors import Refused
from orchestrator.core.text import clip, one_line, some

if TYPE_CHECKING:
    from orchestrator.client.client import Client


commands = typer.Typer()


@commands.command()
def takeover(
    id: Id,
    land: Annotated[bool, typer.Option("--land", help="Prove and land what you have made of the worktree.")] = False,
    kind: Annotated[
        Literal["change", "docs", "config", "refactor", "tests", "assets"] | None,
        typer.Option(help="With --land: all but change need no failing test. By default, what the planner said."),
    ] = None,
    repo: Repo = None,
    json: Json = False,
) -> None:
    """Finish a stuck or waiting task by hand, in a worktree."""
    from orchestrator.client.client import Client

    id = id.partition(".")[0]
    with Client() as client:
        document = land_fix(client, id, kind, json) if land else hand_over(client, id, json)
    if json:
        emit(document)
    raise typer.Exit(1 if "reason" in document else 0)


def hand_over(client: Client, id: str, json: bool) -> dict[str, Any]:
    from orchestrator.core.suites import overall
    from orchestrator.runs.takeover import Takeover

    session = client.session(id)
    takeover, work = Takeover(session, client.environment.data), session.work
    takeover.hand_over(client.store)
    if not json:
        tests = overall(session.context.settings).command if session.context else None
        say(f"{one_line(session.spec.title)}  [{id}]", bold=True)
        for other in work.joined:
            say(f"Your fix also ticks: {one_line(other.text)}")
        for words in filter(None, [*work.feedback[-1:], work.diagnosis]):
            say(f"\n{clip(words, 2000)}")
        say(f"\nThe tests and the last attempt are in a worktree:\n  cd {shlex.quote(str(takeover.folder))}")
        say(f"Make the tests pass:\n  {(tests or '').replace('{report}', '/tmp/report.xml')}")
        say(f"Then have your fix proven and landed:\n  greenloop takeover {id} --land")
    return {"id": id, "worktree": str(takeover.folder)}


def land_fix(client: Client, id: str, kind: str | None, json: bool) -> dict[str, Any]:
    from orchestrator.cli.display.next_commands import how_to_take
    from orchestrator.cli.foreground.temporary_run import run_temporarily
    from orchestrator.core.events import TakenOver
    from orchestrator.runs.takeover import Takeover
    from orchestrator.views.watch import describe_event

    takeover, out, task = Takeover(client.session(id), client.environment.data), warn if json else say, None
    with closing(run_temporarily(client, takeover.run_request(kind))) as session_events:
        for session_event in session_events:
            if session_event.session.run:
                task = session_event.session
                if described := describe_event(session_event.event):
                    warn(f"{described[0]:<6} {one_line(described[1], 300)}")
    if task is None:
        raise Refused(f"The task of {id} is done, or no longer in the list. Your work stays in {takeover.folder}")
    work = task.work
    if not work.commit:
        why = "\n".join(work.feedback[-1:]) or work.rejection or task.note
        out(f"\n{clip(why, 4000)}\n\nNothing has landed. Fix it in {takeover.folder}, and run this again.", "red")
        return {"id": id, "commit": None, "reason": why}
    with suppress(Refused):
        client.taken_over(id, TakenOver(commit=work.commit, joined=work.joined))
    if left := takeover.close():
        out(f"The commit lacks your work in {some(left)}. It stays in {takeover.folder}")
    out(f"Your fix has landed as {work.commit[:10]}.", "green")
    out(how_to_take(task))
    return {"id": id, "commit": work.commit}
