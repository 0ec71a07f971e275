"""Webhooks, metrics, traces and the event feed."""

import hmac
import json
import re

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from orchestrator import Client
from orchestrator.core.endings import Verdict
from orchestrator.service.engine import Orchestrator
from orchestrator.store import attempt, changes, expiry, keys, listing
from orchestrator.store.claims import Claims
from orchestrator.store.outbox import Outbox
from tests.harness import ROOT, until
from tests.web.server import GATE, PARKED, Server, metrics, receiver


def test_a_webhook_is_signed_retried_and_told_what_happened_while_no_server_ran(bare, tmp_path):
    with receiver(500) as (url, posts), Client(bare.url) as client:
        client.cancel(client.submit(workflow_toml=GATE))
        Outbox(client.store, url).cursor()
        client.approve(answered := client.submit(workflow_toml=GATE))
        env = {"GREENLOOP_WEBHOOKS": url, "GREENLOOP_WEBHOOK_SECRET": "made-up"}
        with Server(bare.env, tmp_path, **env) as server:
            told = [posts.get(timeout=60) for _ in range(2)]
            waiting = server.submit(GATE.replace("Go on?", "<!channel> & co"), key="k")
            told.append(posts.get(timeout=60))
            until(lambda: not bare.redis.keys("greenloop:outbox:" + "?" * 32))
    assert posts.empty()
    for headers, body in told:
        at, signature = re.fullmatch(r"t=(\d+),v1=(\w+)", headers["Greenloop-Signature"]).groups()
        assert signature == hmac.new(b"made-up", f"{at}.".encode() + body, "sha256").hexdigest()
    failed, again, call = (json.loads(body) for _, body in told)
    assert failed == again
    assert (again["event"], again["session"], again["status"]) == ("ended", answered, "done")
    assert (call["event"], call["key"], call["proposal"]) == ("needs-person", "k", f"{waiting}.1")
    assert call["text"] == f"Needs a person: ask\n&lt;!channel&gt; &amp; co\n{server.url}/sessions/{waiting}"


def test_the_reason_that_a_stuck_job_gives_is_not_the_note_of_its_last_step(fleet, project, tmp_path):
    workflow = 'name = "no"\nstart = "s"\n[steps.s]\ncommand = "false"\non.success = "done"\non.error = "stuck"\n'
    with receiver() as (url, posts), Server(fleet.env, tmp_path, GREENLOOP_WEBHOOKS=url) as server:
        id = server.submit(workflow, repo=str(project.root), input={"task": "Try"})
        while (told := json.loads(posts.get(timeout=120)[1]))["session"] != id:
            pass
    assert (told["status"], told["reason"]) == ("stuck", f"1 task got stuck. See why: greenloop report {id}")


def test_a_lost_lease_shows_in_the_metrics_the_log_and_the_sessions_one_trace(bare, tmp_path):
    with receiver() as (url, posts), Client(bare.url) as client:
        engine = Orchestrator(client.store, client.environment)
        with Server(bare.env, tmp_path, OTEL_EXPORTER_OTLP_ENDPOINT=url) as server:
            id = server.submit(PARKED)
            queued = metrics(server)
            assert (queued["greenloop_queue_length", "nobody"], queued["greenloop_worker_hosts", "nobody"]) == (1, 0)
            claims = Claims(client.store, 30)
            lost = claims.take({("nobody",): 1})[0].token
            engine.recover()
            (held,) = claims.take({("nobody",): 1})
            attempt.complete(client.store, [held.completion(Verdict(outcome="success"))])
            engine.drain()
            until(lambda: ("greenloop_sessions_ended_total", "run", "done") in metrics(server))
            after = metrics(server)
            assert (after["greenloop_leases_lost_total",], after["greenloop_queue_length", "nobody"]) == (1, 0)
            assert [each["outcome"] for each in server.get(f"/v1/sessions/{id}").json()["attempts"]] == [
                "lost",
                "success",
            ]
            used = set(re.findall(r"greenloop_\w+", (ROOT / "deploy/alerts.yml").read_text()))
            assert used <= {name for name, *_ in after}

            bare.server.kill()
            bare.server.wait()
            assert server.get("/healthz").status_code == server.get("/v1/sessions").status_code == 503
            assert "Redis is away" in server.get("/", headers={"Accept": "text/html"}).text
            bare.start_redis()
            with server.events() as frames:
                next(frames)
                new = server.submit(GATE)
                assert next(frames)["data"]["session"] == new
    logged = [json.loads(line) for line in server.log.read_text().splitlines()]
    assert [(each["session"], each["step"], each["attempt"]) for each in logged if "attempt" in each] == [
        (id, "s", lost),
        (id, "s", held.token),
    ]
    sent = [ExportTraceServiceRequest.FromString(body) for _, body in posts.queue]
    *steps, whole = [span for each in sent for span in each.resource_spans[0].scope_spans[0].spans]
    assert [(span.name, span.status.code) for span in (*steps, whole)] == [("s", 2), ("s", 0), ("one", 0)]
    assert {(span.trace_id, span.parent_span_id) for span in steps} == {(whole.trace_id, whole.span_id)}


def test_the_feed_is_capped_and_says_so_and_an_expired_session_leaves_the_indexes(bare, monkeypatch):
    monkeypatch.setattr(changes, "KEPT", 100)
    with Client(bare.url) as client:
        client.approve(client.submit(workflow_toml=GATE))
        early = changes.tip(client.store)
        assert changes.reaches(client.store, changes.BEGINNING)
        assert expiry.expire(client.store, 0) == 1
        assert not any(listing.counts(client.store).values())
        client.submit_many([{"workflow_toml": GATE}] * 300)
        assert bare.redis.xlen(keys.FEED) <= 200
        assert (changes.reaches(client.store, early), changes.reaches(client.store, changes.tip(client.store))) == (
            False,
            True,
        )
