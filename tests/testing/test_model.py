"""The scripted model behaves as the Messages API does, and follows its scripts."""

import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anthropic
import pytest

from workers.testing import (
    ScriptedModel,
    by_task,
    call,
    cut,
    error,
    fail,
    finish,
    hang,
    in_turn,
    once,
    overloaded_midstream,
    passed,
    say,
    together,
    write,
)
from workers.testing.cache import Cache
from workers.testing.prompt import prefixes

MODEL = "claude-sonnet-5-6"
MARK = {"type": "ephemeral"}
LONG = "rule " * 1000


def user(content):
    return {"role": "user", "content": content}


def assistant(content):
    return {"role": "assistant", "content": content}


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


START = [user("Do this. <task>\nAdd slugify\n</task>")]
USE = {"type": "tool_use", "id": "t1", "name": "run_tests", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "t1", "content": "ok"}


def after(message, history=START):
    results = [{**RESULT, "tool_use_id": block.id} for block in message.content if block.type == "tool_use"]
    return [*history, assistant([block.to_dict() for block in message.content]), user(results or "Go on.")]


@pytest.fixture
def model():
    with ScriptedModel() as model:
        model.script(coder=say("hello"))
        yield model


@pytest.fixture(scope="module")
def connections():
    with anthropic.DefaultHttpxClient(trust_env=False) as connections:
        yield connections


@pytest.fixture
def client(model, connections):
    return anthropic.Anthropic(base_url=model.url, api_key=model.key, max_retries=0, timeout=5, http_client=connections)


@pytest.fixture
def ask(client):
    def ask(messages=START, agent="coder", session="s1", stream=True, client=client, **fields):
        headers = {"x-greenloop-agent": agent, "x-greenloop-session": session}
        fields = {"model": MODEL, "max_tokens": 1000, "messages": messages, "extra_headers": headers, **fields}
        if not stream:
            return client.messages.create(**fields)
        with client.messages.stream(**fields) as events:
            return events.get_final_message()

    return ask


@pytest.mark.parametrize("stream", [True, False])
def test_every_kind_of_block_arrives_whole(model, ask, stream):
    model.script(coder=together(say("Voilà"), write("a.py", 'é\n"😀"'), call("x", name="y")).but(thinking="Hm."))
    message = ask(stream=stream)
    thought, said, wrote, called = message.content
    assert (thought.thinking, said.text, message.stop_reason) == ("Hm.", "Voilà", "tool_use")
    assert (wrote.input, called.input) == ({"path": "a.py", "content": 'é\n"😀"'}, {"name": "y"})
    assert message.usage.to_dict() == model.requests[0].usage
    assert ask(after(message), stream=stream).stop_reason == "tool_use"


def test_a_step_goes_by_the_turn_and_its_last_reply_repeats(model, ask):
    model.script(coder=[say("a"), say("b")])
    second = after(ask())
    said = [ask(history).content[0].text for history in (second, second, after(ask(second), second))]
    assert said == ["b", "b", "b"]
    assert model.steps_of("coder") == 1


def test_conversations_take_turns_in_each_session(model, ask):
    model.script(reviewer=in_turn(fail("no docstring"), passed()))
    verdicts = [ask(agent="reviewer", session=session).content[0].input["verdict"] for session in "aaba"]
    assert verdicts == ["FAIL", "PASS", "FAIL", "PASS"]
    assert model.steps_of("reviewer") == 4


def test_a_retried_first_request_is_the_same_conversation(model, ask):
    model.script(coder=in_turn(once(error(429, retry_after=7), say("first")), say("second")))
    with pytest.raises(anthropic.RateLimitError) as refusal:
        ask()
    assert (refusal.value.response.headers["retry-after"], refusal.value.type) == ("7", "rate_limit_error")
    assert ask().content[0].text == "first"
    assert [request.answered for request in model.requests] == [False, True]
    assert model.steps_of("coder") == 1


def test_scripts_nest_and_replace_only_the_agents_named(model, ask):
    model.script(test_maker=by_task({"other": say("no"), "slug": lambda request: [say(request.task)]}))
    assert ask(agent="test-maker").content[0].text == "Add slugify"
    assert ask().content[0].text == "hello"


@pytest.mark.parametrize("script", [None, by_task({}), lambda request: 1 / 0, [], "text"])
def test_a_missing_or_broken_script_is_a_400_that_names_the_agent(model, ask, script):
    model.script(planner=script)
    with pytest.raises(anthropic.BadRequestError, match="planner"):
        ask(agent="planner")


def test_a_request_shows_what_the_agent_was_told(model, ask):
    ask([user("Inside <task> tags: <task> A\nB </task>"), assistant([USE]), user([RESULT])], system='Say "é"\n')
    request = model.wait_for("coder", turn=1)
    assert (request.task, request.results, request.session) == ("A\nB", ["ok"], "s1")
    assert 'Say "é"\n' in request.text


def test_overrides_reach_through_deferred_replies(model, ask):
    model.script(coder=once(finish(), say("")).but(stop_reason="max_tokens", usage={"input_tokens": 9}))
    first, second = ask(), ask()
    assert (first.stop_reason, first.usage.input_tokens, second.content) == ("max_tokens", 9, [])


def test_a_cut_stream_ends_in_the_tool_input_with_no_error(model, ask):
    model.script(coder=cut(write("a.py", "x" * 100)))
    message = ask()
    assert (message.stop_reason, message.content[0].input) == (None, {"path": "a.py"})
    assert not model.requests[0].answered
    with pytest.raises(anthropic.APIConnectionError):
        ask(stream=False)


@pytest.mark.parametrize(("stream", "status"), [(True, 200), (False, 529)])
def test_an_overload_can_come_in_midstream(model, ask, stream, status):
    model.script(coder=overloaded_midstream(finish()))
    with pytest.raises(anthropic.APIStatusError, match="overloaded_error") as refusal:
        ask(stream=stream)
    assert refusal.value.status_code == status


def test_many_replies_hang_together_until_their_event(model, ask):
    go = threading.Event()
    model.script(coder=hang(go, say("late")))
    with ThreadPoolExecutor(50) as pool:
        replies = [pool.submit(ask, session=str(n)) for n in range(50)]
        assert not model.wait_for("coder", count=50).answered
        go.set()
    assert {reply.result().content[0].text for reply in replies} == {"late"}


def test_a_client_that_left_was_never_answered(model, ask):
    go = threading.Event()
    model.script(coder=in_turn(hang(go, say("first")), say("second")))
    with pytest.raises(anthropic.APITimeoutError):
        ask(timeout=0.05)
    model.wait_for("coder")
    go.set()
    assert ask().content[0].text == "first"
    assert not model.requests[0].answered


def test_reset_forgets_and_releases(model, ask):
    model.script(coder=hang())
    model.delay = 60
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(ask)
        model.wait_for("coder")
        model.reset()
    assert type(reply.exception()) is anthropic.APIConnectionError
    with pytest.raises(TimeoutError):
        model.wait_for("coder", timeout=0)
    with pytest.raises(anthropic.BadRequestError, match="No script"):
        ask()


def test_a_reply_waits_for_the_delay(model, ask):
    model.delay = 0.1
    ask()
    assert time.monotonic() - model.requests[0].at >= 0.1


def test_wrong_keys_and_models_are_refused(model, client, ask):
    with pytest.raises(anthropic.AuthenticationError):
        ask(client=client.with_options(api_key="wrong"))
    for name in ("llama", "claude-no-such-model"):
        with pytest.raises(anthropic.NotFoundError):
            ask(model=name)
    model.models.add("llama")
    assert ask(model="llama").model == client.models.retrieve("llama").id == "llama"


@pytest.mark.parametrize(
    ("messages", "complaint"),
    [
        ([], "first message"),
        ([assistant("a"), user("b")], "first message"),
        ([*START, assistant("a")], "prefill"),
        ([user("")], "non-empty"),
        ([user([text(" ")])], "non-empty"),
        ([*START, assistant([]), user("b")], "non-empty"),
        ([*START, assistant([USE]), user("b")], "without `tool_result`"),
        ([*START, assistant([USE]), user([text("b"), RESULT])], "come first"),
        ([*START, assistant([USE]), user([RESULT, RESULT])], "single result"),
        ([user([RESULT])], "unexpected"),
        ([user([text("a", cache_control=MARK)] * 5)], "maximum of 4"),
        ([user("x" * 4000)], "prompt is too long"),
        ([{"role": "user"}], "content: Field required"),
        ([user(7)], "malformed"),
    ],
)
def test_what_the_api_refuses_is_refused(model, ask, messages, complaint):
    model.window = 1000
    with pytest.raises(anthropic.BadRequestError, match=complaint):
        ask(messages)


def test_thinking_comes_back_unchanged_after_unchanged_history(model, ask):
    model.script(coder=finish().but(thinking="Hm."))
    history = after(ask([user([text("Hi", cache_control=MARK)])]), [user("Hi")])
    ask(history)
    with pytest.raises(anthropic.BadRequestError, match="signature"):
        ask([user("Edited"), *history[1:]])
    history[1]["content"][0]["thinking"] = "Edited"
    with pytest.raises(anthropic.BadRequestError, match="signature"):
        ask(history)


def test_the_tool_round_in_hand_cannot_go_without_its_thinking(model, ask):
    model.script(coder=finish().but(thinking="Hm."))
    history = after(ask([user("Hi")]), [user("Hi")])
    del history[1]["content"][0]
    with pytest.raises(anthropic.BadRequestError, match="latest assistant message"):
        ask(history)


@pytest.mark.parametrize(
    ("more", "said"),
    [
        ({"model": "claude-haiku-4-5", "temperature": 1}, "temperature"),
        ({"model": "claude-haiku-4-5", "output_config": {"effort": "low"}}, "effort"),
        ({"model": "claude-opus-4-6", "output_config": {"effort": "xhigh"}}, "xhigh"),
        ({"model": "claude-opus-4-5", "thinking": {"type": "adaptive"}}, "adaptive"),
        ({"model": "claude-sonnet-4-5-20250929", "max_tokens": 64_001}, "maximum allowed"),
        ({"model": "claude-sonnet-5-6", "max_tokens": 128_001}, "maximum allowed"),
        ({"model": "claude-sonnet-5-6", "tool_choice": {"type": "any"}}, "forced"),
    ],
)
def test_a_parameter_that_the_model_does_not_take_is_refused(model, ask, more, said):
    model.script(coder=finish())
    with pytest.raises(anthropic.BadRequestError, match=said):
        ask(extra_body=more)


def test_a_turn_reads_what_the_turn_before_wrote(client, ask):
    first = ask(system=LONG, cache_control=MARK)
    second = ask(after(first), system=LONG, cache_control=MARK).usage
    total = client.messages.count_tokens(model=MODEL, system=LONG, messages=after(first)).input_tokens
    assert first.usage.cache_read_input_tokens == second.input_tokens == 0
    assert second.cache_read_input_tokens == first.usage.cache_creation_input_tokens > len(LONG) / 4
    assert second.cache_read_input_tokens + second.cache_creation_input_tokens == total


@pytest.mark.parametrize(
    "change",
    [
        {"cache_control": None},
        {"system": LONG + "!"},
        {"model": "claude-haiku-5-5"},
        {"tools": [{"name": "run", "input_schema": {"type": "object"}}]},
        {"messages": [*START, user([text("more")] * 20)]},
    ],
)
def test_the_cache_needs_a_breakpoint_near_the_very_same_prefix(ask, change):
    fields = {"system": LONG, "cache_control": MARK}
    ask(**fields)
    assert ask(**fields | change).usage.cache_read_input_tokens == 0


def test_a_short_prompt_is_not_cached(ask):
    assert ask(cache_control=MARK).usage.cache_creation_input_tokens == 0


def test_a_cache_entry_lasts_five_minutes_from_its_last_use():
    cache, prompt = Cache(), prefixes({"messages": START, "cache_control": MARK})
    hits = [cache.charge(MODEL, prompt, 0, now)["cache_read_input_tokens"] > 0 for now in (0, 299, 598, 899)]
    assert hits == [False, True, True, False]


def test_the_environment_leads_to_this_model_alone(model):
    given = model.environment({"ANTHROPIC_AUTH_TOKEN": "x", "CLAUDE_X": "x", "PATH": "/bin", "no_proxy": "corp"})
    assert given.pop("NO_PROXY") == given.pop("no_proxy") == "corp,127.0.0.1,localhost"
    assert given == {"PATH": "/bin", "ANTHROPIC_BASE_URL": model.url, "ANTHROPIC_API_KEY": model.key}


def test_the_server_does_not_import_the_sdk():
    check = "import sys, workers.testing.demo; assert 'anthropic' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
