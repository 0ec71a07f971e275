"""`greenloop serve` as a process, and ways to ask it things."""

import json
import queue
import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
from prometheus_client.parser import text_string_to_metric_families

from tests.harness import GREENLOOP

GATE = 'name = "ask"\nstart = "ask"\n[steps.ask]\ngate = "Go on?"\non.approved = "done"\non.rejected = "stuck"\n'
FUNCTION = (
    'name = "one"\nstart = "s"\n[steps.s]\nagent = "{}"\nfunction = "tests.functions:note"\non.success = "done"\n'
)
QUICK, PARKED = FUNCTION.format("function"), FUNCTION.format("nobody")


class Server:
    def __init__(self, env, folder, **more):
        self.log = Path(folder) / "serve.log"
        env = {name: value for name, value in env.items() if not name.startswith("OTEL_")}
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [GREENLOOP, "serve", "--port", "0", "--json"],
                env=env | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"} | more,
                cwd=folder,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        said = json.loads(self.process.stdout.readline() or "{}")
        assert "dashboard" in said, self.log.read_text()
        self.url, self.token_file = said["dashboard"], said["token_file"] and Path(said["token_file"])
        self.token = more.get("GREENLOOP_API_TOKEN") or self.token_file.read_text().strip()
        self.http = self.stranger(headers={"Authorization": f"Bearer {self.token}"})
        self.get, self.post = self.http.get, self.http.post

    def stranger(self, **options):
        return httpx2.Client(base_url=self.url, trust_env=False, verify=False, timeout=60, **options)

    def submit(self, workflow, **job):
        return self.post("/v1/sessions", json={"workflow_toml": workflow, **job}).raise_for_status().json()["id"]

    def status(self, id):
        return self.get(f"/v1/sessions/{id}").json().get("status")

    @contextmanager
    def events(self, after=None, **params):
        """Each frame as its fields, with `data` parsed."""

        def frames(lines):
            frame = {}
            for line in lines:
                name, _, value = line.partition(": ")
                if line:
                    frame[name] = json.loads(value) if name == "data" else value
                else:
                    yield from [frame] if "" not in frame else []
                    frame = {}

        headers = {"Last-Event-ID": after} if after else {}
        with self.http.stream("GET", "/v1/events", params=params, headers=headers) as answer:
            yield frames(answer.iter_lines())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        self.process.communicate(timeout=60)


def metrics(server):
    families = text_string_to_metric_families(server.get("/metrics").text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


@contextmanager
def receiver(*statuses):
    """Takes posts on loopback, and answers with `statuses` and then 200. Yields its URL and a queue of them."""
    posts, answers = queue.Queue(), list(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            post = self.headers, self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(answers.pop(0) if answers else 200)
            self.send_header("Content-Length", "0")
            self.end_headers()
            posts.put(post)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", posts
        server.shutdown()


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--no-proxy-server"])


def logged_in(browser, server, **options):
    page = browser.new_context(base_url=server.url, **options).new_page()
    page.goto(f"/login#{server.token}")
    page.wait_for_url(f"{server.url}/")
    return page
