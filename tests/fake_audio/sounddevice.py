"""Stands in for the sound card. The microphone hears, in real time, the recordings that a test drops into $ROOM, and
whatever is played while it is open."""

import os
import threading
import time
from pathlib import Path

import numpy as np
from faster_whisper import decode_audio

ROOM = Path(os.environ["ROOM"])
_air = []


class PortAudioError(Exception):
    pass


def query_devices(kind):
    if not ROOM.is_dir():
        raise PortAudioError("Error querying device -1")


class InputStream:
    def __init__(self, samplerate, blocksize, callback, **_):
        self._rate, self._size, self._callback = samplerate, blocksize, callback
        self._closed, self._sound = threading.Event(), np.zeros(0, "float32")
        self._thread = threading.Thread(target=self._record, daemon=True)

    def start(self):
        _air.append(self)
        self._thread.start()

    def close(self):
        _air.remove(self)
        self._closed.set()
        self._thread.join()

    def _record(self):
        due = time.monotonic()
        while not self._closed.wait((due := due + self._size / self._rate) - time.monotonic()):
            for file in sorted(ROOM.glob("*.wav")):
                sound = decode_audio(str(file), self._rate)
                self._sound = np.append(self._sound, sound[: np.flatnonzero(abs(sound) > 0.01)[-1]])
                file.unlink()
            block, self._sound = self._sound[: self._size], self._sound[self._size :]
            if len(block) and not len(self._sound):
                (ROOM / "ended").write_text(str(due - (self._size - len(block)) / self._rate))
            self._callback(np.pad(block, (0, self._size - len(block)))[:, None])


def play(samples, rate):
    with (ROOM / "played").open("a") as log:
        print(len(samples) / rate, file=log)
    for stream in _air:
        places = np.arange(0, len(samples), rate / stream._rate)
        stream._sound = np.append(stream._sound, np.interp(places, np.arange(len(samples)), samples).astype("float32"))


def wait():
    pass
