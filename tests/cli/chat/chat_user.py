"""A person at `greenloop chat`, and a router that understands them."""

import os
import re
import select
import shutil
import subprocess
import time
from importlib.util import find_spec

import pytest

from tests.harness import GREENLOOP, ROOT, SANDBOX, Result
from workers.testing import finish

needs_claude = pytest.mark.skipif(
    not (find_spec("claude_agent_sdk") and shutil.which("bwrap")) or SANDBOX == "landlock",
    reason="needs the extra claude, and bubblewrap",
)


def router(executor):
    def script(request):
        said = request.task.lower()
        if "happening" in said:
            return finish(intent="status")
        if re.search("add|continue", said):
            return finish(intent="launch", request=request.task, executor=executor)
        return finish(intent="unclear")

    return script


def piped(project, *lines):
    text = "".join(f"{line}\n" for line in lines)
    command = [GREENLOOP, "chat"]
    done = subprocess.run(command, cwd=project.root, env=project.env, input=text, capture_output=True, text=True)
    return Result(done.returncode, done.stdout, done.stderr)


def started(text):
    return re.findall(r"Started session (\w+)", text)


class Chat:
    def __init__(self, project, *arguments, **env):
        self.process = subprocess.Popen(
            [GREENLOOP, "chat", *arguments],
            cwd=project.root,
            env=project.env | env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
        )
        project.started.append(self.process)
        self.text, self._read = "", 0

    def say(self, line, reply):
        self.process.stdin.write(f"{line}\n".encode())
        return self.hear(reply)

    def hear(self, pattern, timeout=90):
        """All that was printed up to the end of the line that matches."""
        deadline = time.monotonic() + timeout
        while not (found := re.search(f"(?:{pattern}).*\n", self.text[self._read :])):
            ready = select.select([self.process.stdout], [], [], max(0, deadline - time.monotonic()))[0]
            more = os.read(self.process.stdout.fileno(), 65536) if ready else b""
            assert more, f"It never said {pattern!r}:\n{self.text}"
            self.text += more.decode()
        start, self._read = self._read, self._read + found.end()
        return self.text[start : self._read]

    def leave(self):
        self.text += self.process.communicate(timeout=90)[0].decode()
        self.process.stdin = None
        return self.process.returncode


def record(text, file):
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "145", "-w", file, text], check=True)
    return str(file)


class SpokenChat(Chat):
    """At `--voice`, with tests/fake_audio for a sound card."""

    def __init__(self, project, room, *arguments):
        self.room = room
        room.mkdir()
        super().__init__(project, "--voice", *arguments, ROOM=str(room), PYTHONPATH=str(ROOT / "tests/fake_audio"))
        self.hear("What would you like", timeout=180)

    def say(self, line, reply):
        record(line, self.room / "said")
        (self.room / "said").rename(self.room / "said.wav")
        return self.hear(reply)
