"""Audio devices: the microphone, and text to speech."""

import queue
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

from orchestrator.cli.chat.voice.models import download_model
from orchestrator.cli.chat.voice.transcription import CHUNK, RATE, Sound
from orchestrator.core.errors import InputError
from orchestrator.core.text import one_line

SYSTEM_VOICES = (("say",), ("espeak-ng", "--stdin"), ("espeak", "--stdin"))
DEAD_SECONDS = 5


class Microphone:
    """The default input device. It records only from `read` to `close`."""

    def __init__(self) -> None:
        self._sound = _device("input", "There is no microphone ({}). Type without --voice, or give --audio FILE.")
        self._stream: Any = None

    def read(self) -> Sound:
        try:
            if self._stream is None:
                chunks = self._chunks = queue.SimpleQueue[Sound]()
                self._stream = self._sound.InputStream(
                    samplerate=RATE,
                    blocksize=CHUNK,
                    channels=1,
                    dtype="float32",
                    callback=lambda samples, *_: chunks.put(samples[:, 0].copy()),
                )
                self._stream.start()
            return self._chunks.get(timeout=DEAD_SECONDS)
        except (queue.Empty, self._sound.PortAudioError) as error:
            raise InputError(f"The microphone gives no sound. {error}") from None

    def close(self) -> None:
        if self._stream is not None:
            self._stream.close()
            self._stream = None


def find_speaker(name: str, cache: Path) -> Callable[[str], None]:
    """A function that returns when the text has been spoken. Either may raise InputError."""
    if name == "system":
        return _system_voice()
    sound = _device("output", "There is no loudspeaker ({}).")
    from piper import PiperVoice

    file = Path(name).expanduser()
    if file.suffix != ".onnx":
        locale, _, rest = name.partition("-")
        path = f"{locale[:2]}/{locale}/{rest.replace('-', '/')}/{name}.onnx"
        file = download_model("rhasspy/piper-voices", (path, f"{path}.json"), cache) / path
    try:
        voice = PiperVoice.load(file)
    except Exception as error:
        raise InputError(f"{name} cannot be read as a Piper voice: {one_line(str(error))}") from None

    def speak(text: str) -> None:
        try:
            # Each sentence is made while the one before it is played.
            for sentence in voice.synthesize(text):
                sound.wait()
                sound.play(sentence.audio_float_array, sentence.sample_rate)
            sound.wait()
        except sound.PortAudioError as error:
            raise InputError(f"The loudspeaker failed ({error}).") from None

    return speak


def _system_voice() -> Callable[[str], None]:
    command = next((each for each in SYSTEM_VOICES if shutil.which(each[0])), None)
    if command is None:
        raise InputError("The system has no voice. Install espeak-ng.")

    def speak(text: str) -> None:
        if subprocess.run(command, input=text.encode(errors="replace"), capture_output=True).returncode:
            raise InputError(f"{command[0]} could not speak.")

    return speak


def _device(kind: str, missing: str) -> Any:
    try:
        import sounddevice
    except OSError:
        raise InputError(missing.format("PortAudio is not installed: apt install libportaudio2")) from None
    try:
        sounddevice.query_devices(kind=kind)
    except (sounddevice.PortAudioError, ValueError):
        raise InputError(missing.format(f"the system has no {kind} device")) from None
    return sounddevice
