"""Chat's spoken input and output, through the microphone or recordings."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from orchestrator.cli.chat.voice.devices import Microphone, find_speaker
from orchestrator.cli.chat.voice.models import find_whisper
from orchestrator.cli.chat.voice.transcription import Transcriber
from orchestrator.cli.display.output import say, warn
from orchestrator.core.errors import InputError

ECHO_SECONDS = 0.25
SILENCE_SECONDS = 15


class Voice:
    def __init__(self, files: Sequence[Path], whisper: str, speaker: str, cache: Path) -> None:
        self.live = not files
        self._microphone = Microphone() if self.live else None
        self._transcriber = Transcriber(find_whisper(whisper, cache))
        # All are heard first: with one left out, a later "yes" could answer the wrong question.
        self._recorded = [self._transcriber.hear_file(file) for file in files]
        self._speak: Callable[[str], None] | None = None
        self._silent_since: float | None = time.monotonic()
        try:
            self._speak = None if speaker == "none" else find_speaker(speaker, cache)
        except InputError as error:
            self._fall_silent(error)

    def listen(self, seconds: float) -> str | None:
        if self._microphone:
            text = self._hear(self._microphone, time.monotonic() + seconds)
        elif self._recorded:
            text = self._recorded.pop(0)
        else:
            raise EOFError
        if text:
            say(f"Heard: {text}", bold=True)
        return text

    def tell(self, text: str) -> None:
        say(text)
        if self._microphone:
            # So it cannot hear itself, and nothing that was said before a question can answer it.
            self._microphone.close()
            self._transcriber.forget()
        if self._speak:
            try:
                self._speak(text)
            except InputError as error:
                self._fall_silent(error)
            time.sleep(ECHO_SECONDS)

    def _hear(self, microphone: Microphone, deadline: float) -> str | None:
        while self._transcriber.in_speech or time.monotonic() < deadline:
            if (text := self._transcriber.feed(microphone.read())) is not None:
                self._silent_since = None
                if not text:
                    self.tell("I could not make that out. Please say it again.")
                return text or None
        if self._silent_since and time.monotonic() - self._silent_since > SILENCE_SECONDS:
            self._silent_since = None
            warn("I hear no speech, only silence or noise. Check the microphone; I am still listening.", "yellow")
        return None

    def _fall_silent(self, why: InputError) -> None:
        self._speak = None
        warn(f"{why} Replies are only printed.", "yellow")
