"""`greenloop init`: writes a first greenloop.toml."""

import typer

from orchestrator.cli.display.output import emit, say
from orchestrator.cli.entry_points import load_entry_point
from orchestrator.cli.options import Json, Repo
from orchestrator.core.errors import InputError

commands = typer.Typer()


@commands.command()
def init(repo: Repo = None, json: Json = False) -> None:
    """Write what is detected of the project into greenloop.toml."""
    from orchestrator.checkout.checkout import Checkout
    from orchestrator.core.settings import FILE, Settings, read_settings
    from orchestrator.core.settings_toml import settings_text

    checkout, detection = Checkout.around(repo), load_entry_point("detect")
    root = checkout.root
    if (root / FILE).exists() or (root / FILE).is_symlink():
        raise InputError(f"{FILE} exists already. Edit it, or remove it to have it detected again.")
    listed = checkout.paths("ls-files", "--cached", "--others", "--exclude-standard", "-z")
    files = dict.fromkeys(path for path in sorted(listed) if (root / path).is_file())
    project = detection.Project(files, lambda path: (root / path).read_text(errors="replace") if path in files else "")
    text = settings_text(detection.detect_suites(Settings(), project))
    (root / FILE).write_text(text, "utf-8")
    if json:
        emit({"path": str(root / FILE), "settings": read_settings(text).model_dump(mode="json")})
    else:
        say(f"{text}\nThat is now in {FILE}. Try it, at no cost:  greenloop doctor")
        if not checkout.has(path := checkout.default_list()):
            say(f'Then write tasks in {path}, with lines like "- [ ] Add slugify", and type:  greenloop run')
