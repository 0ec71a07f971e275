"""`greenloop chat`: asks for work in conversation, typed or spoken."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.options import Repo
from orchestrator.core.errors import InputError

if TYPE_CHECKING:
    from orchestrator.cli.chat.loop import Person

commands = typer.Typer()


@commands.command()
def chat(
    more: Annotated[list[Path] | None, typer.Argument(metavar="FILE", hidden=True)] = None,
    repo: Repo = None,
    voice: Annotated[bool, typer.Option("--voice", help="Listen on the microphone, and speak the replies.")] = False,
    audio: Annotated[
        list[Path] | None, typer.Option(metavar="FILE...", help="Recorded utterances, in place of the microphone.")
    ] = None,
    whisper: Annotated[
        str, typer.Option(metavar="NAME_OR_FOLDER", envvar="GREENLOOP_WHISPER", help="The model that transcribes.")
    ] = "openai/whisper-base",
    speaker: Annotated[
        str, typer.Option(metavar="VOICE", envvar="GREENLOOP_SPEAKER", help="A Piper voice or file, system, or none.")
    ] = "en_US-ljspeech-medium",
) -> None:
    """Say what you want, confirm it, and ask how it is going."""
    from orchestrator.cli.chat.keyboard import Keyboard
    from orchestrator.cli.chat.loop import Chat
    from orchestrator.client.client import Client
    from orchestrator.runs.request import find_checkout

    if more and len(audio or ()) != 1:
        raise InputError("Name recordings after one --audio. To type a request, start chat with no arguments.")
    checkout = find_checkout(repo)
    if checkout is None:
        raise InputError("Chat works in a checkout. Clone the repository, and give its path.")
    checkout.head()
    checkout.settings()
    person = _voice([*(audio or ()), *(more or ())], whisper, speaker) if voice or audio else Keyboard()
    with Client() as client:
        raise typer.Exit(Chat(client, checkout, person).run())


def _voice(files: list[Path], whisper: str, speaker: str) -> "Person":
    from orchestrator.store.environment import read_environment

    for file in files:
        if not file.is_file():
            raise InputError(f"There is no file {file}.")
    try:
        from orchestrator.cli.chat.microphone import Voice

        return Voice(files, whisper, speaker, read_environment().cache)
    except ModuleNotFoundError as error:
        raise InputError(
            f"Voice needs {error.name}. To get it, run pip install '.[voice]' in greenloop's folder."
        ) from None
