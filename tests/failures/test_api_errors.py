"""What each way of getting no reply costs, and what follows from it."""

import json
import os
import select
import signal
import socket
import socketserver
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler

import pytest

from orchestrator import Client
from orchestrator.core.errors import InputError
from orchestrator.store import ledger, sessions
from tests.harness import Project, any_task, honest, until
from workers.agent import model as api
from workers.agent.api_errors import classify_error
from workers.testing import by_task, call, cut, error, error_midstream, finish, hang, say, unanswered

MODEL = "claude-sonnet-5-6"
FILTERED = "Output blocked by content filtering policy"


@pytest.fixture
def ask(model, monkeypatch):
    """One call from this process, with these variables."""
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "CLAUDE_")) or "proxy" in name.lower()]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", model.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", model.key)
    monkeypatch.setattr(api, "_client", api._client.__wrapped__)

    def ask(stop=None, **variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        request = {"model": MODEL, "max_tokens": 1000, "messages": [{"role": "user", "content": "Go."}]}
        return api.ask(request, {"x-greenloop-agent": "coder"}, stop or threading.Event())

    return ask


@contextmanager
def serving(handler):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def answering(answer):
    """A server for which `answer(path, body)` gives the status, the content type and the text."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, type, text = answer(self.path, json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.wfile.write(f"HTTP/1.0 {status} X\r\ncontent-type: {type}\r\n\r\n{text}".encode())

    return serving(Handler)


def in_order(*replies):
    """Each for one request, and the last for all after it."""
    left = list(replies)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


@pytest.mark.parametrize(
    ("status", "type", "said", "cause"),
    [
        (200, "invalid_request_error", FILTERED, "rejected"),
        (200, "invalid_request_error", "Anything", "rejected"),
        (200, "authentication_error", "Expired", "refused"),
        (200, "billing_error", "Pay", "refused"),
        (200, "request_too_large", "Large", "too-long"),
        (200, "overloaded_error", "Overloaded", "busy"),
        (200, "api_error", "Oops", "broken"),
        (400, "", "messages.3.content.0: Invalid `signature` in `thinking` block", "rejected"),
        (400, "", "messages.1.content.0.cache_control: cannot be set for empty text", "rejected"),
        (400, "", f"The model returned the following errors: {FILTERED}", "rejected"),
        (403, "", "Your chosen model requires moderation and your input was flagged", "rejected"),
        (422, "", "Unprocessable", "rejected"),
        (400, "", "Your credit balance is too low to access the Anthropic API.", "refused"),
        (429, "", "Budget has been exceeded! Current cost: 11", "refused"),
        (400, "", "Invalid model name passed in model=x", "rejected"),
        (400, "", "max_tokens: 900000 > 128000, which is the maximum allowed", "rejected"),
        (400, "", "prompt is too long: 210000 tokens > 200000 maximum", "too-long"),
        (400, "", "input length and `max_tokens` exceed context limit", "too-long"),
        (400, "", "litellm.ContextWindowExceededError: This model's maximum context length is 8192", "too-long"),
        (400, "", "Input is too long for requested model.", "too-long"),
        (400, "exceed_context_size_error", "request (9000 tokens) exceeds the available context size", "too-long"),
        (400, "", "The input token count (1200000) exceeds the maximum number of tokens allowed", "too-long"),
        (400, "", "The prompt (length 9000) is longer than the maximum model length of 8192", "too-long"),
        (400, "", "prompt token count of 140000 exceeds the limit of 128000", "too-long"),
        (400, "", "Your request exceeded model token limit: 131072", "too-long"),
        (422, "", "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 4096", "too-long"),
        (500, "", "Context size has been exceeded.", "too-long"),
        (500, "", "The upstream took too long", "broken"),
        (429, "", "Too many tokens, please wait before trying again.", "busy"),
        (200, "throttlingException", "Too many requests", "busy"),
        (200, "validationException", "Malformed input", "rejected"),
        *((status, "", "No", "refused") for status in (304, 401, 402, 403, 404, 405, 407, 501, 505, 511)),
        *((status, "", "Later", "broken") for status in (408, 409, 500, 502, 503, 504)),
        *((status, "", "Later", "busy") for status in (429, 529)),
    ],
)
def test_an_error_is_sorted_by_what_can_cure_it(status, type, said, cause):
    assert classify_error(MODEL, status, type, "", said, {}).cause == cause


@pytest.mark.parametrize(
    ("status", "advice", "cause"), [(500, "false", "rejected"), (429, "false", "refused"), (400, "true", "broken")]
)
def test_the_apis_advice_on_retrying_is_obeyed(status, advice, cause):
    assert classify_error(MODEL, status, "", "", "Hm", {"x-should-retry": advice}).cause == cause


@pytest.mark.parametrize(
    ("status", "type", "text", "cause", "unseen"),
    [
        (200, "text/html; charset=utf-8", "<html>Log in</html>", "refused", 0),
        (200, "application/json", '{"choices": []}', "refused", 15),
        (200, "text/event-stream", 'data: {"choices": []}\n\n' * 9, "unreachable", None),
        (200, "text/event-stream", "event: ping\ndata: {}\n\n", "broken", 0),
        (501, "text/html", "<html>Unsupported method</html>", "refused", 0),
        (502, "text/html", "<html>Bad gateway</html>", "broken", 0),
    ],
)
def test_a_server_that_is_not_the_api(ask, status, type, text, cause, unseen):
    with answering(lambda *_: (status, type, text)) as address:
        answer = ask(ANTHROPIC_BASE_URL=f"http://{address}")
        assert not api.counts_tokens(MODEL)
    assert (answer.cause, answer.unseen_tokens) == (cause, unseen)


@pytest.mark.parametrize("reply", [unanswered(), error(504)], ids=["closed", "504"])
def test_a_call_with_no_answer_is_free_if_turned_away_and_in_doubt_if_held(ask, model, monkeypatch, reply):
    model.script(coder=reply)
    monkeypatch.setattr(api, "REFUSED_WITHIN_SECONDS", 1000)
    assert ask().unseen_tokens == 0
    monkeypatch.setattr(api, "REFUSED_WITHIN_SECONDS", 0)
    assert ask().unseen_tokens > 0


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"all_proxy": "socks4://me:hunter2hunter2@127.0.0.1:1"}, "socks5://"),
        ({"ANTHROPIC_BASE_URL": "ftp://127.0.0.1:1"}, "ANTHROPIC_BASE_URL"),
        ({"ANTHROPIC_API_KEY": "hunter2\nhunter2"}, "ANTHROPIC_API_KEY"),
    ],
)
def test_a_call_that_cannot_be_sent_is_refused_for_nothing(ask, model, variables, named):
    answer = ask(**variables)
    assert (answer.cause, answer.unseen_tokens, model.requests) == ("refused", 0, [])
    assert named in answer.reason and "hunter2" not in answer.reason
    with pytest.raises(InputError, match=named):
        api.counts_tokens(MODEL)


@pytest.mark.parametrize("scheme", ["socks5", "http"])
def test_a_proxy_that_hangs_up_costs_nothing(ask, model, monkeypatch, scheme):
    class HangsUp(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(10_000)

    monkeypatch.setattr(api, "REFUSED_WITHIN_SECONDS", 0)
    with serving(HangsUp) as proxy:
        answer = ask(all_proxy=f"{scheme}://{proxy}", ANTHROPIC_BASE_URL=model.url.replace("http", "https"))
    assert (answer.cause, answer.unseen_tokens) == ("unreachable", 0)


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
def test_calls_go_through_a_socks_proxy(ask, model, monkeypatch, scheme):
    port, asked = int(model.url.rpartition(":")[2]), []

    class Socks(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(100)
            self.request.sendall(b"\5\0")
            asked.append(int.from_bytes(self.request.recv(100)[-2:]))
            with socket.create_connection(("127.0.0.1", port)) as onward:
                self.request.sendall(b"\5\0\0\1" + bytes(6))
                other = {self.request: onward, onward: self.request}
                while data := (ready := select.select(other, [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    model.script(coder=say("Through."))
    with serving(Socks) as proxy:
        assert ask(all_proxy=f"{scheme}://{proxy}").content[0]["text"] == "Through."
        assert api.counts_tokens(MODEL)
        model.script(coder=unanswered())
        monkeypatch.setattr(api, "REFUSED_WITHIN_SECONDS", 0)
        assert ask().unseen_tokens > 0
    assert asked == [port] * 3


@pytest.mark.parametrize(
    "rejection", [error(400), error_midstream(say("Some words."), 400, FILTERED)], ids=["400", "filter"]
)
def test_a_rejected_conversation_ends_that_attempt_only(project, model, client, rejection):
    scripts = honest()
    first = [call("list_files"), rejection]
    model.script(**scripts | {"coder": lambda r: scripts["coder"] if r.conversation else first[r.turn]})
    run = project.run()
    assert (run.status, run.statuses) == (0, ["done"])
    assert [request.turn for request in model.requests_of("coder")] == [0, 1, 0]
    assert client.session(run.only_task["session"]).counters == {"retries": 1}


def test_a_task_that_is_always_rejected_holds_up_no_other(project, model):
    model.script(**any_task() | {"planner": by_task({"one": error(400), "": finish()}), "diagnostician": error(400)})
    run = project.run("- [ ] Add one\n- [ ] Add two\n")
    assert run.statuses == ["stuck", "done"]


def test_an_api_that_rejects_one_task_after_another_stops_the_run(project, model):
    model.script(planner=error(400, message="Nope"), diagnostician=error(400, message="Nope"))
    run = project.run("".join(f"- [ ] Add n{n}\n" for n in range(6)))
    assert (run.status, run.statuses) == (2, ["stuck", "stuck", "open"])
    assert "Nope" in run.err


def test_an_error_that_will_never_pass_stops_the_run_at_once_for_nothing(project, model):
    model.script(planner=error(501))
    run = project.run()
    assert (run.status, len(model.requests), run.json["usage"]["unconfirmed_usd"]) == (2, 1, 0)


@pytest.mark.heavy
def test_connections_that_are_closed_unanswered_use_none_of_the_cap(project, model):
    project.configure("[budget]\nusd = 0.5")
    model.script(planner=in_order(*[unanswered()] * 3, finish(kind="person")))
    run = project.run()
    assert (len(model.requests), run.json["usage"]["unconfirmed_usd"]) == (4, 0)


def test_a_reply_that_always_breaks_off_is_tried_ever_more_slowly_and_then_ends_the_attempt(project, model, client):
    model.script(
        planner=lambda r: finish(kind="person") if r.conversation else [call("list_files"), cut(finish())][r.turn]
    )
    process = project.start("run", "--json")
    id = model.wait_for("planner", turn=1, count=3).session

    def waits():
        endings = [event.ending for event in sessions.history(client.store, id) if hasattr(event, "ending")]
        return [ending.seconds for ending in endings if ending.kind == "snooze"]

    until(lambda: len(waits()) == 3)
    assert 8 <= waits()[-1] <= 9.6
    client.resume(id)
    project.finish(process)
    assert [request.turn for request in model.requests] == [0, 1, 1, 1, 1, 0]


@pytest.mark.heavy
def test_a_cancelled_call_that_never_left_gives_its_reservation_back(own_fleet, model, tmp_path):
    reached, over = threading.Event(), threading.Event()

    class Stalls(socketserver.BaseRequestHandler):
        def handle(self):
            reached.set()
            over.wait()

    with serving(Stalls) as proxy, Client(own_fleet.url) as client:
        own_fleet.start("orchestrator")
        own_fleet.start(
            "worker",
            https_proxy=f"http://{proxy}",
            NO_PROXY="",
            no_proxy="",
            ANTHROPIC_BASE_URL=model.url.replace("http", "https"),
        )
        project = Project(tmp_path / "project", own_fleet.env)
        process = project.start("run")
        assert reached.wait(60)
        (run,) = (each["id"] for each in client.sessions() if each["run"] is None)
        assert ledger.usage(client.store, run)["unconfirmed_usd"] > 0.16
        client.cancel(run)
        until(lambda: ledger.usage(client.store, run)["unconfirmed_usd"] == 0)
        project.finish(process)
        over.set()


@pytest.mark.heavy
def test_ctrl_c_while_a_call_has_yet_to_leave_costs_nothing(local_project, model):
    reached, over = threading.Event(), threading.Event()

    class Stalls(socketserver.BaseRequestHandler):
        def handle(self):
            reached.set()
            over.wait()

    with serving(Stalls) as proxy:
        address = model.url.replace("http", "https")
        process = local_project.start(
            "run", https_proxy=f"http://{proxy}", NO_PROXY="", no_proxy="", ANTHROPIC_BASE_URL=address
        )
        assert reached.wait(60)
        process.send_signal(signal.SIGINT)
        local_project.finish(process)
        over.set()
    model.script(planner=finish(kind="person"))
    assert local_project.run().json["usage"]["unconfirmed_usd"] == 0


def test_a_call_that_is_given_up_after_it_left_stays_in_doubt(ask, model):
    stop = threading.Event()
    model.script(coder=lambda request: stop.set() or hang())
    answer = ask(stop)
    assert answer.cause == "abandoned" and answer.unseen_tokens > 0
