"""An overloaded API, a cut stream or a call that hangs costs a task no attempt."""

import os
import threading

from orchestrator.store import sessions
from tests.harness import SLUG_CODE, honest
from workers.agent import model as api
from workers.testing import call, cut, error, finish, hang, once, overloaded_midstream, write


def test_an_overload_or_a_cut_stream_spends_no_attempt_and_runs_no_half_call(client, project, model):
    half = write("shop/half.py", "HALF = 1\n")
    coder = [
        once(error(529, retry_after=0.1), write("shop/slug.py", SLUG_CODE)),
        once(cut(half), call("list_files", pattern="shop")),
        once(overloaded_midstream(half), finish()),
    ]
    model.script(**honest(coder=coder))
    task = project.run().only_task
    assert task["status"] == "done"
    assert [request.turn for request in model.requests_of("coder")] == [0, 0, 1, 1, 2, 2]
    assert "half" not in model.requests_of("coder")[-1].text + project.git("ls-tree", "-r", task["commit"])
    endings = [event.ending for event in sessions.history(client.store, task["session"]) if hasattr(event, "ending")]
    assert [ending.why for ending in endings if ending.kind != "verdict"] == ["backoff"] * 3
    assert client.session(task["session"]).counters == {}


def test_a_call_that_hangs_is_given_up_like_a_cut_one(model, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("ANTHROPIC_", "CLAUDE_"))]:
        monkeypatch.delenv(name)
    for name, value in model.environment({}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setenv("GREENLOOP_SILENCE_SECONDS", "0.3")
    monkeypatch.setattr(api, "_client", api._client.__wrapped__)
    model.script(coder=hang())
    request = {"model": "claude-sonnet-5-6", "max_tokens": 1000, "messages": [{"role": "user", "content": "Go."}]}
    answer = api.ask(request, {"x-greenloop-agent": "coder"}, threading.Event())
    assert answer.cause == "broken" and answer.unseen_tokens >= 250
    assert "GREENLOOP_SILENCE_SECONDS" in answer.reason
