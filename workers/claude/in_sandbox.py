"""A standard-library script that runs in the sandbox, starts Claude Code, and serves it the API on loopback.

Nothing outside trusts it. It sends one line of JSON over the unix socket for each request, with a checkpoint (Claude
Code's transcript and the work so far), and gets one line back. Checkpoints are made and restored in here, so that
nothing outside touches the workspace while a process in the sandbox could change it.
"""

import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

FLUSH_SECONDS = 2


class ClaudeRunner:
    def __init__(self, folder: Path) -> None:
        self.folder, self.plan = folder, json.loads((folder / "plan.json").read_text())
        self.home, self.lock = Path.home(), threading.Lock()
        (self.home / "objects").mkdir()
        objects = subprocess.check_output(["git", "rev-parse", "--path-format=absolute", "--git-path", "objects"])
        self.git_env = os.environ | {
            "GIT_INDEX_FILE": str(self.home / "index"),
            "GIT_OBJECT_DIRECTORY": str(self.home / "objects"),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": os.fsdecode(objects).strip(),
        }
        self.git("read-tree", "HEAD")
        self.git("add", "--all", "--ignore-errors")
        self.start = self.git("write-tree").strip()

    def git(self, *arguments: str, input: str = "") -> str:
        """Runs git on a private index. Input and output are Latin-1, which carries any bytes through JSON."""
        done = subprocess.run(["git", *arguments], input=input.encode("latin-1"), env=self.git_env, capture_output=True)
        if done.returncode and arguments[0] != "add":
            raise OSError(done.stderr.decode(errors="replace"))
        return done.stdout.decode("latin-1")

    def transcript(self) -> str:
        files = self.home.glob(f".claude/projects/*/{self.plan['id']}.jsonl")
        return max((file.read_text("utf-8", "replace") for file in files), key=len, default="").rpartition("\n")[0]

    def send(self, message: dict[str, Any], after: str = "") -> Any:
        """Sends a message and a checkpoint to the gateway, once `after` is in the transcript, which is written late."""
        with self.lock:
            deadline = time.monotonic() + FLUSH_SECONDS
            while after not in (transcript := self.transcript()) and time.monotonic() < deadline:
                time.sleep(0.02)
            self.git("add", "--all", "--ignore-errors")
            patch = self.git("diff-index", "--cached", "-p", "--binary", self.start)
            checkpoint = {"id": self.plan["id"], "transcript": transcript, "patch": patch}
            with socket.socket(socket.AF_UNIX) as outside:
                outside.connect(f"/proc/self/fd/{self.opened}/model")
                outside.sendall(json.dumps(message | {"checkpoint": checkpoint}).encode() + b"\n")
                return json.loads(outside.makefile("rb").readline())

    def run(self) -> None:
        plan = self.plan
        # A socket's path must be short, and the folder's need not be.
        self.opened = os.open(self.folder, os.O_RDONLY)
        if plan["patch"]:
            self.git("apply", "--whitespace=nowarn", input=plan["patch"])
        if plan["transcript"]:
            project = self.home / ".claude/projects" / re.sub(r"[^a-zA-Z0-9]", "-", str(Path.cwd()))[:200]
            project.mkdir(parents=True)
            (project / f"{plan['id']}.jsonl").write_text(plan["transcript"] + "\n", "utf-8")
        server = Api(self)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        env = {name: value for name, value in os.environ.items() if not name.startswith(("ANTHROPIC_", "CLAUDE_"))}
        env |= plan["env"] | {"ANTHROPIC_BASE_URL": f"http://127.0.0.1:{server.server_address[1]}"}
        command = [*plan["command"], "--resume" if plan["transcript"] else "--session-id", plan["id"]]
        # A file, as a child that Claude Code leaves behind would hold a pipe open.
        with (self.home / "result.json").open("w+b") as printed:
            subprocess.run(command, input=plan["prompt"].encode(), env=env, stdout=printed)
            printed.seek(0)
            self.send({"printed": printed.read().decode(errors="replace")})


class Api(ThreadingHTTPServer):
    def __init__(self, runner: ClaudeRunner) -> None:
        super().__init__(("127.0.0.1", 0), Exchange)
        self.runner = runner


class Exchange(BaseHTTPRequestHandler):
    server: Api

    def do_POST(self) -> None:
        payload = self.rfile.read(int(self.headers["content-length"]))
        if self.path.partition("?")[0] != "/v1/messages":
            return self.send_error(404)
        body = json.loads(payload)
        used = re.findall(r'"tool_use_id": ?"[\w-]+"', json.dumps(body["messages"][-2:]))
        message = {"body": body, "betas": self.headers.get("anthropic-beta", "")}
        answer = self.server.runner.send(message, used[-1].replace(" ", "") if used else '"type":"user"')
        streams = answer["type"] == "message" and body.get("stream")
        events = (f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in stream(answer))
        self.send_response(200 if answer["type"] == "message" else 400)
        self.send_header("content-type", "text/event-stream" if streams else "application/json")
        self.end_headers()
        self.wfile.write(("".join(events) if streams else json.dumps(answer)).encode())
        return None

    def log_message(self, format: str, *args: Any) -> None:
        pass


def stream(message: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        texts = [name for name in ("text", "thinking", "signature") if name in block]
        deltas = [{"type": f"{name}_delta", name: block[name]} for name in texts]
        empty: dict[str, Any] = dict.fromkeys(texts, "")
        if "input" in block:
            deltas, empty = [{"type": "input_json_delta", "partial_json": json.dumps(block["input"])}], {"input": {}}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    yield {"type": "message_stop"}


if __name__ == "__main__":
    ClaudeRunner(Path(sys.argv[1])).run()
