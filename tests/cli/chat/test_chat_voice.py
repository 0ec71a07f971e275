"""Synthesized speech, a real Whisper model and a real Piper voice."""

import random
import shutil
import struct
import threading
import wave
from importlib.util import find_spec

import pytest

from tests.cli.chat.chat_user import SpokenChat, needs_claude, record, router, started
from tests.harness import ROOT
from workers.testing import call, finish, hang, say

pytestmark = [
    pytest.mark.heavy,
    pytest.mark.skipif(
        not (find_spec("faster_whisper") and shutil.which("espeak-ng")), reason="needs the extra voice, and espeak-ng"
    ),
]


@needs_claude
def test_the_whole_story_by_voice(project, model, tmp_path):
    release = threading.Event()
    first_turns = [call("Bash", command="echo hello > hello.txt"), say("Added the greeting.")]
    second_turns = [call("Bash", command="cp hello.txt bye.txt"), hang(release, say("Added the farewell."))]
    model.script(router=router("claude"), summary=finish("It is copying."), claude=[*first_turns, *second_turns])
    files = [record(text, tmp_path / f"{n}.wav") for n, text in enumerate(["Please add a welcome message.", "Yes."])]
    told = project.greenloop("chat", "--speaker", "none", "--audio", *files)
    assert "heard: please add a welcome message" in told.out.lower(), told.out + told.err
    (first,) = started(told.out)

    chat = SpokenChat(project, tmp_path / "room")
    chat.say("Please add a second message.", "Added the greeting, .*Continue, new or no")
    chat.say("Yes.", "Which one")
    (second,) = started(chat.say("Continue where we left off.", "Started"))
    resumed = model.wait_for("claude", turn=3, timeout=90)
    assert f"Session {second} has been running for" in chat.say("What is happening?", "It is copying.")
    release.set()
    chat.hear("not proven by tests")

    assert "welcome message" in resumed.text.lower() and "Added the greeting." in resumed.text
    assert project.on_branch("bye.txt", f"greenloop/{second}") == "hello\n"
    assert project.show(second)["resumed_from"] == first
    # It spoke into the room that it listens to, and heard only the person.
    assert sum(map(float, (chat.room / "played").read_text().split())) > 10
    assert chat.text.count("Heard:") == 4


@pytest.mark.parametrize(("loudness", "message"), [(0, "no speech"), (6000, "no speech"), (None, "is not audio")])
def test_a_recording_with_no_speech_starts_nothing(project, model, tmp_path, loudness, message):
    file, noise = tmp_path / "bad.wav", random.Random(1)
    if loudness is None:
        file.write_text("Yes.")
    else:
        with wave.open(str(file), "wb") as sound:
            sound.setparams((1, 2, 16_000, 0, "NONE", ""))
            sound.writeframes(struct.pack("<32000h", *(noise.randint(-loudness, loudness) for _ in range(32_000))))
    told = project.greenloop("chat", "--audio", record("Write a message.", tmp_path / "good.wav"), str(file))
    assert (told.status, told.out, model.requests) == (2, "", [])
    assert message in told.err and str(file) in told.err


def test_with_no_microphone_it_says_so(project, tmp_path):
    told = project.greenloop("chat", "--voice", ROOM=str(tmp_path / "none"), PYTHONPATH=str(ROOT / "tests/fake_audio"))
    assert told.status == 2 and told.err.startswith("There is no microphone")
