"""The commands for before and after a run."""

from typing import Annotated, Literal

import typer

from orchestrator.cli.display.output import emit, say
from orchestrator.cli.entry_points import part
from orchestrator.cli.options import Id, Json, Repo
from orchestrator.core.errors import InputError

commands = typer.Typer()
KEPT_DAYS = 7


@commands.command()
def init(repo: Repo = None, json: Json = False) -> None:
    """Write what is detected of the project into greenloop.toml."""
    from orchestrator.checkout.checkout import Checkout
    from orchestrator.core.settings import FILE, Settings, TestSettings, read_settings
    from orchestrator.core.settings_toml import settings_text

    checkout, detection = Checkout.around(repo), part("detect")
    root = checkout.root
    if (root / FILE).exists() or (root / FILE).is_symlink():
        raise InputError(f"{FILE} exists already. Edit it, or remove it to have it detected again.")
    listed = checkout.paths("ls-files", "--cached", "--others", "--exclude-standard", "-z")
    files = dict.fromkeys(path for path in sorted(listed) if (root / path).is_file())
    project = detection.Project(files, lambda path: (root / path).read_text(errors="replace") if path in files else "")
    text = settings_text(Settings(tests=detection.detect(TestSettings(), project)))
    (root / FILE).write_text(text, "utf-8")
    if json:
        emit({"path": str(root / FILE), "settings": read_settings(text).model_dump(mode="json")})
    else:
        say(f"{text}\nThat is now in {FILE}. Try it, at no cost:  greenloop doctor")
        if not checkout.has(path := checkout.default_list()):
            say(f'Then write tasks in {path}, with lines like "- [ ] Add slugify", and type:  greenloop run')


@commands.command()
def doctor(
    replay: Annotated[
        int, typer.Option(min=0, max=1000, metavar="N", help="Also take the last N commits through red and green.")
    ] = 0,
    repo: Repo = None,
    json: Json = False,
) -> None:
    """Check all that a run needs, and spend nothing."""
    from orchestrator.cli.commands.doctor import Doctor

    doctor = Doctor(json)
    doctor.examine(repo, replay)
    if json:
        emit({"ok": doctor.passed(), "checks": doctor.checks, "replay": doctor.replayed})
    raise typer.Exit(0 if doctor.passed() else 2)


@commands.command()
def apply(
    what: Annotated[
        str | None, typer.Argument(metavar="[LIST_OR_BRANCH]", help="By default, that of the list which `run` takes.")
    ] = None,
    repo: Repo = None,
    json: Json = False,
) -> None:
    """Merge a run's branch into the checkout, and tick the list."""
    from orchestrator.checkout.apply import find_branch
    from orchestrator.checkout.checkout import Checkout
    from orchestrator.cli.commands.apply import take

    checkout = Checkout.around(repo)
    taken = take(checkout, find_branch(checkout, what), json)
    if json:
        emit(taken)


@commands.command()
def takeover(
    id: Id,
    land: Annotated[bool, typer.Option("--land", help="Prove and land what you have made of the worktree.")] = False,
    kind: Annotated[
        Literal["change", "docs", "config", "refactor", "tests"] | None,
        typer.Option(help="With --land: all but change need no failing test. By default, what the planner said."),
    ] = None,
    repo: Repo = None,
    json: Json = False,
) -> None:
    """Finish a stuck or waiting task by hand, in a worktree."""
    from orchestrator.cli.commands.takeover import hand_over, land_fix
    from orchestrator.client.client import Client

    id = id.partition(".")[0]
    with Client() as client:
        document = land_fix(client, id, kind, json) if land else hand_over(client, id, json)
    if json:
        emit(document)
    raise typer.Exit(1 if "reason" in document else 0)


@commands.command()
def clean(
    days: Annotated[
        float | None,
        typer.Option(min=0, help="Keep the runs that ended within this many days. By default 7; in a fleet, all."),
    ] = None,
    repo: Repo = None,
    json: Json = False,
) -> None:
    """Remove this machine's caches, and old runs."""
    from orchestrator.client.client import Client
    from orchestrator.core.text import plural
    from orchestrator.store import timers

    with Client() as client:
        freed, left = part("trim")(client.environment.cache)
        # A fleet's sessions are other people's too.
        days, runs = KEPT_DAYS if days is None and client.is_local else days, 0
        while days is not None and (expired := timers.expire(client.store, days * 86400)):
            runs += expired
    if json:
        emit({"freed_bytes": freed, "bytes_in_use": left, "runs": runs})
    else:
        in_use = f" {left / 1e6:,.0f} MB are in use, and stay." if left else ""
        say(f"Removed {freed / 1e6:,.0f} MB of caches and {plural(runs, 'old run')}.{in_use}")
