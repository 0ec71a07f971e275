"""`greenloop init`: writes a first greenloop.toml."""

from typing import Annotated

import typer

from orchestrator.cli.display.output import emit, say
from orchestrator.cli.entry_points import load_entry_point
from orchestrator.cli.options import Json, Repo
from orchestrator.core.errors import InputError

commands = typer.Typer()


@commands.command()
def init(
    agent: Annotated[bool, typer.Option("--agent", help="Have an agent work it out, for at most $1.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="With --agent: write the settings without asking.")] = False,
    repo: Repo = None,
    json: Json = False,
) -> None:
    """Write what is detected of the project into greenloop.toml."""
    from orchestrator.checkout.checkout import Checkout
    from orchestrator.core.proposed_settings import OFFER
    from orchestrator.core.settings import FILE, Settings, read_settings
    from orchestrator.core.settings_toml import settings_text

    if agent:
        raise typer.Exit(_with_an_agent(repo, yes, json))
    checkout, detection = Checkout.around(repo), load_entry_point("detect")
    root = checkout.root
    if (root / FILE).exists() or (root / FILE).is_symlink():
        raise InputError(f"{FILE} exists already. Edit it, or remove it to have it detected again.")
    listed = checkout.paths("ls-files", "--cached", "--others", "--exclude-standard", "-z")
    files = dict.fromkeys(path for path in sorted(listed) if (root / path).is_file())
    project = detection.Project(files, lambda path: (root / path).read_text(errors="replace") if path in files else "")
    try:
        text = settings_text(detection.detect_suites(Settings(), project))
    except InputError as error:
        raise InputError(f"{error} {OFFER}") from None
    (root / FILE).write_text(text, "utf-8")
    if json:
        emit({"path": str(root / FILE), "settings": read_settings(text).model_dump(mode="json")})
    else:
        say(f"{text}\nThat is now in {FILE}. Try it, at no cost:  greenloop doctor")
        if not checkout.has(path := checkout.default_list()):
            say(f'Then write tasks in {path}, with lines like "- [ ] Add slugify", and type:  greenloop run')


def _with_an_agent(repo: str | None, is_agreed: bool, json: bool) -> int:
    from orchestrator.checkout.checkout import Checkout
    from orchestrator.cli.foreground.setup_agent import find_settings, try_detection, write_if_agreed
    from orchestrator.client.client import Client
    from orchestrator.core.settings import FILE
    from orchestrator.views.run import WAITING

    checkout = Checkout.around(repo)
    with Client() as client:
        found = find_settings(client, checkout, try_detection(client, checkout))
    written = write_if_agreed(checkout, found, is_agreed)
    if json:
        settings = found.settings.but(proposed="").model_dump(mode="json")
        emit({"path": str(checkout.root / FILE), "written": written, "settings": settings, "usd": found.usd})
    elif written:
        say(f"That is now in {FILE}. Try it, at no cost:  greenloop doctor")
    else:
        say(f"\nNothing is written. To use those settings, put them in {FILE}.")
    return 0 if written else WAITING
