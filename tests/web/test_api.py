"""The HTTP API: its token, submitting jobs, and listing sessions."""

import json
import re
from itertools import islice

import pytest

from tests.harness import until
from tests.web.server import GATE, QUICK, Server


def test_everything_but_health_needs_the_token_which_only_its_owner_can_read(server):
    paths = server.get("/openapi.json").json()["paths"]
    asked = [(method, re.sub(r"\{\w+\}", "x", path)) for path, methods in paths.items() for method in methods]
    asked += [("get", path) for path in ("/", "/sessions", "/sessions/x", "/new", "/metrics", "/openapi.json")]
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer"}):
        with server.stranger(headers=headers) as stranger:
            statuses = {path: stranger.request(method, path).status_code for method, path in asked}
        assert {path: status for path, status in statuses.items() if status != 401} == {"/healthz": 200}
    assert server.token_file.stat().st_mode & 0o777 == 0o600
    assert server.token not in server.log.read_text()
    assert server.url.startswith("http://127.0.0.1:")


def test_a_cookie_works_only_from_the_dashboard_itself(server):
    id, own = server.submit(GATE), {"Origin": server.url}
    with server.stranger() as browser:
        assert browser.post("/login", data={"token": "wrong"}).status_code == 401
        login = browser.post("/login", data={"token": server.token, "next": "//other.invalid"}, headers=own)
        cookie = login.headers["set-cookie"]
        assert (login.headers["location"], "HttpOnly" in cookie, server.token in cookie) == ("/", True, False)
        page = browser.get(f"/sessions/{id}")
        assert (page.status_code, "default-src 'none'" in page.headers["content-security-policy"]) == (200, True)
        assert browser.get("/v1/sessions", headers={"Host": "other.invalid"}).status_code == 400
        assert browser.get("/v1/sessions", headers={"Origin": "http://other.invalid"}).status_code == 403
        for headers in ({}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}):
            assert browser.post(f"/v1/proposals/{id}/approve", headers=headers).status_code == 403
        assert server.status(id) == "waiting"
        assert browser.post(f"/v1/proposals/{id}/approve", headers=own).json()["status"] == "done"
        ((name, value),) = browser.cookies.items()
    with server.stranger(headers={"Cookie": f"{name}=9{value}"}) as later:
        assert later.get("/v1/sessions").status_code == 401


def test_the_same_key_twice_is_one_session_whichever_way_it_is_given(server, client):
    first = server.submit(GATE, key="web-1")
    again = server.post("/v1/sessions", json={"workflow_toml": GATE}, headers={"Idempotency-Key": "web-1"})
    assert again.json()["id"] == first == client.submit(workflow_toml=GATE, key="web-1") != server.submit(GATE)
    assert [each["id"] for each in server.get("/v1/sessions?key=web-1").json()["sessions"]] == [first]
    assert client.session(first).spec.outside


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        ('{"input": {"task": "x"}}', 422, "needs a repo"),
        ('{"repo": ".", "input": {"task": "x"}}', 422, "absolute path"),
        ('{"repo": "/srv/shop", "input": {"task": "x"}, "reply_to": "greenloop:events"}', 422, "belongs to greenloop"),
        ('{"imput": {}}', 422, "imput"),
        ('{"input": {"n": NaN}}', 400, "not JSON"),
        ('{"key": "\\ud800"}', 400, "not JSON"),
        ("[" * 5000, 400, "not JSON"),
        (json.dumps({"input": {"task": "x" * 300_000}}), 413, "Large"),
    ],
    ids=range(8),
)
def test_a_bad_job_gets_one_line(server, body, status, words):
    answer = server.post("/v1/sessions", content=body, headers={"Content-Type": "application/json"})
    assert (answer.status_code, words in answer.text) == (status, True), answer.text


def test_a_body_of_no_stated_length_is_limited_too(server):
    with server.stranger() as stranger:
        assert stranger.post("/login", content=iter([b"x" * 100_000] * 3)).status_code == 413


def test_a_job_cannot_make_the_server_read_a_file(server, client, tmp_path):
    (file := tmp_path / "mine.toml").write_text(GATE)
    assert client.submit(workflow=str(file))
    answer = server.post("/v1/sessions", json={"workflow": str(file)})
    assert (answer.status_code, "There is no workflow" in answer.json()["error"]) == (422, True)


def test_lifecycle_and_proposals(server, client):
    def post(path, **body):
        answer = server.post(f"/v1/{path}", json=body)
        return answer.json().get("status", answer.status_code)

    id = server.submit(GATE)
    (first,) = [each["id"] for each in server.get("/v1/proposals").json()["proposals"] if each["session"] == id]
    assert (post(f"sessions/{id}/pause"), client.session(id).paused) == ("waiting", True)
    assert (post(f"sessions/{id}/resume"), client.session(id).paused) == ("waiting", False)
    assert post(f"proposals/{first}/reject", reason="Not yet.") == "stuck"
    assert post(f"sessions/{id}/cancel") == 409
    assert post(f"sessions/{id}/retry") == "waiting"
    assert post(f"proposals/{first}/approve") == 409
    assert post(f"sessions/{id}/cancel") == "cancelled"
    assert post(f"sessions/{id}/retry") == "waiting"
    assert post(f"proposals/{id}/approve", modified_action={"fix": "Mine."}) == "done"
    assert server.get(f"/v1/sessions/{id}").json()["decided"]["action"] == {"fix": "Mine."}
    assert post("sessions/gone/pause") == post(f"sessions/{id}:history/pause") == 404


def test_pages_hold_each_session_once_though_they_were_made_at_the_same_moment(server, client):
    ids = client.submit_many([{"workflow_toml": GATE.replace('name = "ask"', 'name = "paged"')}] * 7)
    client.approve(ids[0])

    def walk(**params):
        page = server.get("/v1/sessions", params=params | {"limit": 2}).json()
        assert len(page["sessions"]) <= 2
        return [each["id"] for each in page["sessions"]] + (
            walk(**params | {"cursor": c}) if (c := page["next"]) else []
        )

    assert walk(workflow="paged") == sorted(ids, reverse=True)
    assert walk(status="waiting") == sorted(ids[1:], reverse=True)
    assert walk(workflow="paged", status=["done", "stuck"]) == ids[:1]
    assert walk(workflow="paged", kind="task") == []


def test_a_stream_resumes_with_no_event_lost_or_repeated(server):
    def versions(frames, count):
        mine = (each for each in frames if each.get("data", {}).get("session") == id)
        return [(each["data"]["version"], each["data"]["status"], each["id"]) for each in islice(mine, count)]

    with server.events() as frames:
        next(frames)
        id = server.submit(GATE)
        ((version, status, last),) = versions(frames, 1)
    assert (version, status) == (1, "waiting")
    server.post(f"/v1/proposals/{id}/reject")
    server.submit(GATE)
    server.post(f"/v1/sessions/{id}/retry")
    with server.events(last, session=id) as frames:
        server.post(f"/v1/proposals/{id}/approve")
        told = [each["data"] for each in islice((each for each in frames if "data" in each), 3)]
    assert [(each["session"], each["version"], each["status"]) for each in told] == [
        (id, 2, "stuck"),
        (id, 3, "waiting"),
        (id, 4, "done"),
    ]


def test_in_local_mode_a_job_starts_the_engine_and_the_token_outlasts_the_server(local_project, tmp_path):
    with Server(local_project.env, tmp_path) as server:
        # This worker has no such function, which only a worker can find out.
        id = server.submit(QUICK)
        until(lambda: server.status(id) == "failed", 60)
    assert server.process.returncode == 0
    assert server.token_file.read_text().strip() == server.token
