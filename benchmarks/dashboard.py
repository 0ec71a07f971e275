"""The dashboard's response times, and what its event streams cost the engine."""

import selectors
import shutil
import socket
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.rig import Figure, cpu_seconds, fleet_in, median_seconds, task_list, with_quick_runner
from orchestrator import Client
from tests.harness import Project, any_task
from tests.web.server import GATE, PARKED, QUICK, Server, chromium, logged_in
from workers.testing import ScriptedModel

SEEN = """() => new MutationObserver(() => { window.seen = Date.now() / 1000 })
    .observe(document.querySelector(".top .badge"), { characterData: true, subtree: true })"""


def pages(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    model.script(**any_task())
    with fleet_in(folder, model) as fleet, Client(fleet.url) as client:
        fleet.start("orchestrator")
        fleet.start("worker", "--agents", "git,tester,planner,test-maker,coder,reviewer")
        client.submit_many([{"workflow_toml": PARKED}] * 9_970 + [{"workflow_toml": GATE}] * 30)
        run = with_quick_runner(Project(folder / "project", fleet.env)).run(task_list(10), "--parallel", "4").json
        task = run["tasks"][0]["session"]
        with Server(fleet.env, folder) as server:
            paths = {
                "the overview": "/",
                "the page of sessions": "/sessions",
                "a run of 10 tasks": f"/sessions/{run['session']}",
                "a task": f"/sessions/{task}",
                "GET /v1/sessions": "/v1/sessions",
                "a filter that matches nothing": "/v1/sessions?workflow=none",
                "GET /v1/proposals": "/v1/proposals",
                "GET /metrics": "/metrics",
            }
            for what, path in paths.items():
                seconds = median_seconds(lambda path=path: server.get(path).raise_for_status(), 11)
                yield Figure(f"With 10,000 sessions stored, {what}", 1000 * seconds, "ms", under=100)
            if find_spec("playwright") and shutil.which("chromium"):
                yield Figure("From a commit to Chromium's page", 1000 * _shown(server, client), "ms", under=200)


def _shown(server: Server, client: Client) -> float:
    id, taken = client.submit(workflow_toml=PARKED), []
    with chromium() as browser:
        page = logged_in(browser, server)
        page.goto(f"/sessions/{id}")
        page.evaluate(SEEN)
        for steer, status in [(client.pause, "paused"), (client.resume, "running")] * 5:
            time.sleep(0.4)
            at = steer(id).updated
            page.wait_for_selector(f".top .badge.{status}")
            taken.append(page.evaluate("window.seen") - at)
    return statistics.median(taken)


def streams(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    with fleet_in(folder, model) as fleet, Client(fleet.url) as client:
        worker = fleet.start("worker", "--agents", "function", "--import", "tests.functions")
        engine = (fleet.server, fleet.start("orchestrator"), worker)

        def seconds() -> float:
            return median_seconds(lambda: client.wait_many(client.submit_many([{"workflow_toml": QUICK}] * 2500)), 1)

        seconds()
        ratios, shares = [], []
        alone = [seconds()]
        for _ in range(9):
            with Server(fleet.env, folder) as server, _open_streams(server, 100):
                before = cpu_seconds(server.process), cpu_seconds(*engine)
                served = seconds()
                shares.append((cpu_seconds(server.process) - before[0]) / (cpu_seconds(*engine) - before[1]))
            # The machine's speed drifts by more than the effect, so each is set against both of its neighbours.
            alone.append(seconds())
            ratios.append(statistics.mean(alone[-2:]) / served)
    yield Figure(
        "Throughput lost to `serve` with 100 event streams", 100 - 100 * statistics.median(ratios), "%", under=10
    )
    yield Figure("The CPU of `serve` meanwhile, over the engine's", 100 * statistics.median(shares), "%")


@contextmanager
def _open_streams(server: Server, count: int) -> Iterator[None]:
    """Holds event streams open and drains them. They are not parsed, as real clients do that on other machines."""
    address, stop = urlsplit(server.url), threading.Event()
    request = f"GET /v1/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {server.token}\r\n\r\n"

    def drain() -> None:
        buffer = bytearray(2**20)
        while not stop.wait(0.05):
            for key, _ in selector.select(0):
                key.data.recv_into(buffer)

    with ExitStack() as stack, selectors.DefaultSelector() as selector:
        for _ in range(count):
            stream = stack.enter_context(socket.create_connection((address.hostname, address.port)))
            stream.sendall(request.encode())
            assert stream.recv(12) == b"HTTP/1.1 200"
            selector.register(stream, selectors.EVENT_READ, stream)
        (reader := threading.Thread(target=drain)).start()
        try:
            yield
        finally:
            stop.set()
            reader.join()


BENCHMARKS = (pages, streams)
