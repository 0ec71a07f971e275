"""The rate at which jobs are taken in, by the stream, the client and HTTP."""

import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.engine.with_greenloop import write_workflow
from benchmarks.rig import Figure, cpu_seconds, fleet_in, median_seconds
from orchestrator import Client
from orchestrator.store import keys
from tests.harness import until
from tests.web.server import GATE, Server
from workers.testing import ScriptedModel

JOBS, CLIENTS = 2000, 16


def intake(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    with fleet_in(folder, model) as fleet, Client(fleet.url) as client, Server(fleet.env, folder) as server:
        parts = (fleet.server, fleet.start("orchestrator"), server.process)
        job = {"workflow_toml": Path(write_workflow(folder / "flow.toml")).read_text()}
        ways = {
            "XADD": lambda: [fleet.redis.xadd(keys.INTAKE, {"job": json.dumps(job)}) for _ in range(JOBS)],
            "Client.submit": lambda: [client.submit(job) for _ in range(JOBS)],
            "Client.submit_many": lambda: client.submit_many([job] * JOBS),
            "HTTP, one at a time": partial(_post, server, job, 1),
            f"HTTP, from {CLIENTS} clients": partial(_post, server, job, CLIENTS),
        }
        fleet.redis.xadd(keys.INTAKE, {"job": json.dumps(job)})
        until(lambda: fleet.redis.hlen(keys.SUMMARIES))
        for name, submit in ways.items():
            began, used = time.monotonic(), cpu_seconds(*parts) + time.process_time()
            wanted = fleet.redis.hlen(keys.SUMMARIES) + JOBS
            submit()
            until(lambda wanted=wanted: fleet.redis.hlen(keys.SUMMARIES) == wanted, 120)
            yield Figure(f"Jobs that become sessions, by {name}", JOBS / (time.monotonic() - began), "/s")
            used = cpu_seconds(*parts) + time.process_time() - used
            yield Figure("CPU for each, the sender's included", 1000 * used / JOBS, "ms")
        calls = {
            "GET a session": lambda id: server.get(f"/v1/sessions/{id}"),
            "approve": lambda id: server.post(f"/v1/proposals/{id}/approve"),
            "cancel": lambda id: server.post(f"/v1/sessions/{id}/cancel"),
        }
        for name, ask in calls.items():
            ids = client.submit_many([{"workflow_toml": GATE}] * 51)
            seconds = median_seconds(lambda ask=ask, ids=ids: ask(ids.pop()).raise_for_status(), len(ids))
            yield Figure(f"Over HTTP, {name}", 1000 * seconds, "ms", under=100)


def _post(server: Server, job: dict[str, str], clients: int) -> None:
    """Posts jobs with the lightest HTTP client there is, as it shares the cores with the server."""
    headers = {"Authorization": f"Bearer {server.token}", "Content-Type": "application/json"}

    def send(count: int) -> None:
        with closing(HTTPConnection(urlsplit(server.url).netloc)) as connection:
            for _ in range(count):
                connection.request("POST", "/v1/sessions", json.dumps(job).encode(), headers)
                assert b'"id"' in connection.getresponse().read()

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(send, [JOBS // clients] * clients))


BENCHMARKS = (intake,)
