"""The agent loop against the scripted model: its requests, its tools and its limits."""

import pytest

from tests.harness import SLUG_CODE, honest, writes
from workers.testing import call, finish, in_turn, say, together, write

DONE = writes({"shop/slug.py": SLUG_CODE})


def plan_with(project, model, *replies):
    """Runs the planner alone, as it then leaves the task to a person."""
    model.script(planner=[*replies, finish(kind="person")], diagnostician=finish(cause="rules", fix="None."))
    run = project.run()
    return run, model.requests_of("planner")


def test_requests_stream_cache_and_send_thinking_back_whole(project, model):
    project.configure('[agents.planner]\nmodel = "claude-opus-5-6"\neffort = "high"')
    run, (first, second) = plan_with(project, model, call("list_files", pattern="*.py").but(thinking="Let me look."))
    assert (first.body["stream"], first.body["model"], first.body["output_config"]) == (
        True,
        "claude-opus-5-6",
        {"effort": "high"},
    )
    assert second.body["messages"][1]["content"][0]["thinking"] == "Let me look."
    assert second.results == ["shop/__init__.py\nshop/prices.py\ntests/test_prices.py"]
    assert second.usage["cache_read_input_tokens"] == first.usage["cache_creation_input_tokens"] > 0
    assert run.json["usage"]["cache_read_tokens"] == second.usage["cache_read_input_tokens"]


@pytest.mark.parametrize("stop", ["max_tokens", "schema_enforcement_failed", "pause_turn", "stop_sequence"])
def test_a_call_in_a_reply_that_did_not_end_by_itself_is_never_run(project, model, stop):
    _, (_, second) = plan_with(project, model, finish("Half a pl").but(stop_reason=stop))
    assert "nothing in it was run" in second.results[0]


@pytest.mark.parametrize(
    ("reply", "requests", "said"),
    [
        (say("I think so."), 4, "without calling finish"),
        (say("So").but(stop_reason="model_context_window_exceeded"), 1, "outgrew"),
        (call("read_file", path="nothing.py"), 5, "the same call 5 times"),
        (lambda request: call("search", pattern=f"x{request.turn}"), 7, "all 7 of its turns"),
    ],
    ids=["silent", "window", "repeating", "turns"],
)
def test_an_agent_that_cannot_finish_is_stopped_and_the_task_escalates(project, model, reply, requests, said):
    project.configure("[agents.planner]\nmax_turns = 7")
    model.script(**honest(planner=reply))
    assert project.run().statuses == ["waiting"]
    assert len(model.requests_of("planner")) == 3 * requests
    assert said in model.requests_of("diagnostician")[0].text


@pytest.mark.heavy
def test_tools_say_what_is_wrong_and_cut_their_output_to_size(project, model):
    project.commit({"long.txt": "".join(f"line {n}\n" for n in range(20_000))})
    calls = together(
        call("read_file", path="long.txt"),
        call("run", command="seq 1000000"),
        call("edit_file", path="shop/prices.py", old="n", new="m"),
        call("edit_file", path="shop/prices.py", old="2 * n", new="n + n"),
        call("search", pattern=r"n \+ n"),
        call("read_file"),
        call("fly"),
    )
    model.script(**honest(coder=[calls, DONE]))
    assert project.run().statuses == ["done"]
    read, ran, ambiguous, edited, found, incomplete, unknown = model.requests_of("coder")[1].results
    assert read.endswith("100\tline 99\n[The file has 20,000 lines. For more, search it, or read from line 101.]")
    assert len(ran) < 17_000
    assert ran.startswith("1\n2\n")
    assert ran.endswith("1000000\n\n[exit status 0]")
    assert "occurs 3 times" in ambiguous
    assert (edited, found) == ("Wrote shop/prices.py.", "shop/prices.py:2:    return n + n")
    assert "path: Field required" in incomplete
    assert "no tool fly" in unknown


@pytest.mark.heavy
def test_work_survives_a_hand_over_to_the_tester_and_a_turn_limit(project, model):
    project.configure("[agents.coder]\nmax_turns = 2")
    model.script(
        **honest(coder=in_turn([write("shop/slug.py", SLUG_CODE), call("run_tests")], [call("run_tests"), finish()]))
    )
    assert project.run().statuses == ["done"]
    assert model.requests_of("coder")[-1].results == ["1 passed, 0 failed."]


def test_an_agents_shell_sees_no_secret_checkout_or_redis(project, model, fleet):
    project.write({"untracked.txt": "mine"})
    clones = f"{fleet.env['GREENLOOP_HOME']}/cache/*/clone.git"
    command = f"env; cat {project.root}/untracked.txt; ls {clones}; echo x > {project.root}/x"
    code = f"import socket; socket.socket(socket.AF_UNIX).connect('{fleet.socket}'); print('con' + 'nected')"
    connect = f'python -c "{code}"'
    model.script(**honest(coder=[call("run", command=f"{command}; {connect}"), DONE]))
    assert project.run().statuses == ["done"]
    (seen,) = model.requests_of("coder")[1].results
    assert "CI=true" in seen
    assert [
        secret for secret in (model.key, "GREENLOOP_REDIS_URL", "mine", "objects", "connected") if secret in seen
    ] == []
    assert not (project.root / "x").exists()


@pytest.mark.heavy
def test_a_wrong_model_name_stops_the_run_at_once_and_the_mended_one_goes_on(project, model):
    project.configure('[agents.coder]\nmodel = "claude-no-such"')
    model.script(**honest())
    run = project.run("- [ ] Add slugify\n- [ ] Add more\n")
    assert (run.status, len(model.requests)) == (2, 3)
    assert 'no model "claude-no-such"' in run.err
    project.configure()
    assert project.run("- [ ] Add slugify\n").status == 0
    assert model.steps_of("planner") == 1


@pytest.mark.heavy
def test_a_wrong_key_stops_the_run_at_once(local_project, model):
    model.script(**honest())
    run = local_project.run("- [ ] Add one\n- [ ] Add two\n", ANTHROPIC_API_KEY="made-up-and-wrong")
    assert (run.status, len(model.requests)) == (2, 1)
    assert "Check ANTHROPIC_API_KEY" in run.err
    assert "made-up-and-wrong" not in run.err + run.out
