"""The `greenloop` command. Each command imports what it needs when it runs, so that `--help` is instant."""

import errno
import gc
import importlib
import os
import sys
from typing import Annotated

import typer

from orchestrator.cli.display.output import emit, say, warn
from orchestrator.cli.help import GroupedCommands, list_under
from orchestrator.core.errors import InputError, OrchestratorError, Refused

COMMAND_MODULES = {
    "Everyday": ("run", "do", "plan", "status", "show", "apply", "amend", "serve"),
    "Set up": ("demo", "init", "doctor", "workflows", "clean"),
    "Answer and steer": ("proposals", "control", "takeover"),
    "Look closer": ("tasks", "logs", "report", "context"),
    "Other ways to give work": ("chat", "component", "submit"),
    "Run a fleet": ("up", "orchestrator", "worker", "flower", "health", "keep_engine"),
}
"""The modules of `orchestrator.cli.commands`, under the headings and in the order of `--help`."""

app = typer.Typer(
    cls=GroupedCommands,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
for heading, modules in COMMAND_MODULES.items():
    for module in modules:
        commands = importlib.import_module(f"orchestrator.cli.commands.{module}").commands
        list_under(heading, commands)
        app.add_typer(commands)


def _say_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"greenloop {version('greenloop')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_say_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Turns a task list into commits that are proven by tests."""


def main() -> None:
    # Little of what greenloop makes is in a cycle, and by default the collector looks every 700 objects.
    gc.set_threshold(10_000)
    try:
        _run()
    except OrchestratorError as error:
        _fail(str(error), 2)
    except SystemExit as exit:
        # The parser has printed its own complaint.
        if "--json" in sys.argv and (complaint := getattr(exit.__context__, "format_message", None)):
            emit({"error": complaint()})
        raise
    except BrokenPipeError:
        os._exit(141)
    except Exception as error:
        if type(error).__module__.startswith("redis"):
            _fail(f"Redis failed: {error}", 1)
        raise


def _run() -> None:
    """Runs the command, and names a full disk as the cause where it shows as a lost Redis or a failed write."""
    try:
        app(prog_name="greenloop")
    except (InputError, Refused):
        raise
    except Exception as error:
        from orchestrator.local.datafolder import check_room
        from orchestrator.store.environment import read_environment

        if not (environment := read_environment()).redis_url:
            check_room(environment.data)
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
            place = f"The disk that holds {error.filename}" if error.filename else "A disk"
            raise InputError(f"{place} is full. Make room, and go on.") from None
        raise


def _fail(message: str, status: int) -> None:
    warn(" ".join(message.split()))
    if "--json" in sys.argv:
        emit({"error": message})
    sys.exit(status)
