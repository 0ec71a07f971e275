"""What models that think need: room for a reply, and requests that hold only what they take."""

import threading

import pytest

from tests.harness import any_task, honest
from workers.agent.abilities import effort_for, longest_reply
from workers.testing import call, error, finish, hang, refusal, say


def thinking_for(tokens, then):
    """A model that needs this much room, and otherwise spends all that it has on thinking."""

    def reply(request):
        room = request.body["max_tokens"]
        if room >= tokens:
            return then
        return say("").but(thinking="Hm.", stop_reason="max_tokens", usage={"output_tokens": room})

    return reply


def rooms(model, agent="planner"):
    return [request.body["max_tokens"] for request in model.requests_of(agent)]


@pytest.mark.parametrize(
    ("name", "longest", "xhigh"),
    [
        ("claude-sonnet-5-6", 128_000, "xhigh"),
        ("eu.anthropic.claude-opus-4-6-v1", 128_000, "high"),
        ("claude-opus-4-5@20251101", 64_000, "high"),
        ("anthropic/claude-haiku-4.5", 64_000, None),
        ("claude-opus-4-20250514", 32_000, None),
        ("claude-3-5-haiku-latest", 8192, None),
        ("team-default", None, "xhigh"),
    ],
)
def test_a_models_limits_follow_from_its_name(name, longest, xhigh):
    assert (longest_reply(name), effort_for(name, "xhigh")) == (longest, xhigh)


def test_one_task_meets_what_current_models_do(project, model):
    project.configure('[agents.reviewer]\nmodel = "claude-haiku-4-5"\neffort = "high"\n[agents.coder]\neffort = "low"')
    scripts = honest()
    planner = [thinking_for(100_000, None), call("finish", plan="Add it."), say("").but(thinking="So."), finish()]

    def coder(request):
        too_much = error(400, message="max_tokens is too large: this model supports at most 32768 completion tokens")
        return too_much if request.body["max_tokens"] > 32_768 else scripts["coder"]

    model.script(**scripts | {"planner": lambda request: planner[len(model.requests) - 1], "coder": coder})
    run = project.run()
    assert (run.statuses, project.show(run.only_task["session"])["counters"]) == (["done"], {})
    assert (rooms(model), rooms(model, "coder")) == ([64_000, 128_000, 128_000, 128_000], [64_000, 32_000])
    _, second, third, _ = model.requests_of("planner")
    assert "all its room on thinking" in second.text
    assert "plan: Extra inputs" in third.results[0] and "finish takes: summary" in third.results[0]
    assert model.requests_of("coder")[0].body["output_config"] == {"effort": "low"}
    assert not {"thinking", "output_config", "cache_control"} & model.requests_of("reviewer")[0].body.keys()
    assert "which claude-haiku-4-5 lacks" in run.err


@pytest.mark.parametrize(
    ("reply", "asked", "said"),
    [
        (thinking_for(10**6, None), [64_000, 128_000, 128_000], ["cut off at max_tokens (128,000)"]),
        (refusal("cyber", "It scans ports."), [64_000], ["category cyber: It scans ports.", "request id req_"]),
    ],
    ids=["cut", "refusal"],
)
def test_what_would_only_happen_again_escalates_at_once_with_its_cause(project, model, reply, asked, said):
    model.script(**honest(planner=reply))
    assert project.run().statuses == ["waiting"]
    assert rooms(model) == asked
    assert all(part in model.requests_of("diagnostician")[0].text for part in said)


def test_a_reply_that_the_budget_cut_short_waits_for_money_and_spends_no_attempt(project, model):
    model.script(planner=thinking_for(30_000, finish(kind="person")))
    run = project.run(None, "--budget", "0.3")
    assert (run.status, rooms(model), "The budget is spent" in run.err) == (3, [16_000], True)
    project.run(None, "--budget", "1")
    assert rooms(model) == [16_000, 64_000]


@pytest.mark.heavy
def test_many_calls_to_a_dear_model_are_under_way_at_once_within_the_default_budget(project, model):
    go = threading.Event()
    model.script(**any_task() | {"planner": hang(go, finish(kind="person"))})
    project.write({"workflow/tasks.md": "".join(f"- [ ] Add n{n}\n" for n in range(16))})
    process = project.start("run", "--parallel", "16", "--model", "claude-opus-5-6")
    model.wait_for("planner", count=16, timeout=120)
    assert max(rooms(model)) == 64_000 and sum(rooms(model)) * 20e-6 < 20
    go.set()
    project.finish(process)
