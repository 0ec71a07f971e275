"""How long a person who speaks to chat waits for its reply. It needs the extra `voice`, and espeak-ng."""

import shutil
import statistics
import time
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from benchmarks.rig import Figure, project_in
from tests.cli.chat.chat_user import SpokenChat, router
from workers.testing import ScriptedModel


def voice(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    """Times the reply to an utterance. The router is scripted, so a real model's time is not counted."""
    project = project_in(folder, model)
    model.script(router=router("tdd"))
    try:
        chat, waits = SpokenChat(project, folder / "room", "--speaker", "none"), []
        for _ in range(6):
            chat.say("What is happening?", "Nothing is running")
            waits.append(time.monotonic() - float((chat.room / "ended").read_text()))
    finally:
        project.close()
    yield Figure("From the end of a short utterance to the printed reply", statistics.median(waits[1:]), "s", 1.5)


BENCHMARKS = (voice,) if find_spec("faster_whisper") and shutil.which("espeak-ng") else ()
