"""Turns sound into utterances: finds where speech ends, and transcribes it on this machine."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from faster_whisper import WhisperModel, decode_audio
from faster_whisper.vad import get_vad_model

from orchestrator.core.errors import InputError
from orchestrator.core.text import one_line

Sound = Any
"""Mono float32 samples at RATE, as a numpy array."""

RATE = 16_000
CHUNK = 3 * 512
"""Three of the voice detector's frames: 96 ms."""
CONTEXT, LEAD = 10, 4
PAUSE, END, LONGEST = 2, 9, 1250
"""Lengths in chunks. Transcribing begins at a pause, so that little is left to do once the pause proves final."""


class Transcriber:
    """Voice activity detection and Whisper, fed one chunk of sound at a time."""

    def __init__(self, whisper: Path) -> None:
        try:
            self._model = WhisperModel(
                str(whisper), "cpu", compute_type="int8", cpu_threads=min(os.cpu_count() or 1, 8)
            )
        except Exception as error:
            raise InputError(f"{whisper} cannot be read as a Whisper model: {one_line(str(error))}") from None
        self._detect, self._thread = get_vad_model(), ThreadPoolExecutor(1)
        self._words: Future[str] | None = None
        self.forget()

    def forget(self) -> None:
        self._chunks: list[Sound] = []
        self._quiet = 0
        self.in_speech = False

    def feed(self, chunk: Sound, live: bool = True) -> str | None:
        """The words of an utterance that ends with this chunk; empty if they could not be made out."""
        self._chunks.append(chunk)
        voiced = self._detect(np.concatenate(self._chunks[-CONTEXT:])).ravel()[-3:]
        if voiced.max() > 0.35 if self.in_speech else voiced.mean() > 0.5:
            if not self.in_speech:
                del self._chunks[: -LEAD - 1]
            self.in_speech, self._quiet = True, 0
        elif not self.in_speech:
            del self._chunks[:-CONTEXT]
            return None
        else:
            self._quiet += 1
        if self._quiet == (PAUSE if live else END):
            if self._words:
                self._words.cancel()
            spoken = self._chunks[: len(self._chunks) - self._quiet + PAUSE]
            self._words = self._thread.submit(self._transcribe, np.concatenate(spoken))
        if self._quiet < END and len(self._chunks) < LONGEST:
            return None
        words = self._words.result() if self._words and self._quiet == END else ""
        self.forget()
        return words

    def hear_file(self, file: Path) -> str:
        """Transcribes a file as one utterance.

        Pauses do not divide it, so half an answer is never taken for the whole.
        """
        try:
            with file.open("rb") as opened:
                sound = decode_audio(opened, RATE)
        except Exception:
            raise InputError(f"{file} is not audio that can be read.") from None
        sound = np.pad(sound, (LEAD * CHUNK, -len(sound) % CHUNK + (END + 3) * CHUNK))
        self.forget()
        parts = [part for chunk in sound.reshape(-1, CHUNK) if (part := self.feed(chunk, live=False)) is not None]
        if not parts:
            raise InputError(f"There is no speech in {file}, only silence or noise.")
        if not all(parts):
            raise InputError(f"The words in {file} could not be made out.")
        return " ".join(parts)

    def _transcribe(self, sound: Sound) -> str:
        segments = list(
            self._model.transcribe(
                sound,
                language="en",
                beam_size=1,
                temperature=0,
                without_timestamps=True,
                condition_on_previous_text=False,
                # Whisper can repeat itself without end, and nobody says ten tokens a second.
                max_new_tokens=min(220, 12 + 10 * len(sound) // RATE),
            )[0]
        )
        # One word alone scores low, as half of what is scored is its capital and its full stop.
        sure = all(each.no_speech_prob < 0.6 and each.avg_logprob > -1.8 for each in segments)
        return " ".join(each.text.strip() for each in segments) if sure else ""
