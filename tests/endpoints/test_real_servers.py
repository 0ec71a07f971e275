"""Servers that others wrote, on loopback: the LiteLLM proxy before the scripted model, and llama.cpp."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import contextmanager, suppress

import httpx2
import pytest

from tests.endpoints.clouds import Cloud
from tests.harness import honest, until
from workers.agent.model import counts_tokens
from workers.testing import call, error, refusal

pytestmark = pytest.mark.heavy

KEY = "sk-made-up-for-this-test-0123456789"
LOCAL_FILES = ("ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "MODEL_COST_MAP", "POLICY_TEMPLATES")


@contextmanager
def serving(program, arguments, health, folder, variables):
    """Runs a server with none of this machine's variables, and gives its address once it is ready."""
    found = shutil.which(program) or pytest.skip(f"{program} is not on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, log = f"http://127.0.0.1:{port}", folder / "server.log"
    command = [found, *arguments, "--host", "127.0.0.1", "--port", str(port)]
    env = {"PATH": os.defpath, "HOME": str(folder)} | variables

    def is_ready():
        assert process.poll() is None, log.read_text()
        with suppress(httpx2.TransportError), socket.socket() as probe:
            return not probe.connect_ex(("127.0.0.1", port)) and httpx2.get(url + health, trust_env=False).is_success

    with (
        log.open("w") as output,
        subprocess.Popen(command, env=env, cwd=folder, stdout=output, stderr=output) as process,
    ):
        try:
            until(is_ready, 240)
            yield url
        finally:
            process.kill()


@pytest.fixture
def litellm(model, tmp_path_factory):
    """`team-default` leads to the scripted model, and `on-bedrock` leads there through Bedrock's protocol."""
    pytest.importorskip("boto3")
    folder = tmp_path_factory.mktemp("litellm")
    cloud = Cloud("bedrock", model, folder)
    routes = {
        "team-default": {"model": "anthropic/claude-sonnet-5-6", "api_base": model.url, "api_key": model.key},
        "on-bedrock": {
            "model": "bedrock/invoke/eu.anthropic.claude-sonnet-5-6",
            "aws_bedrock_runtime_endpoint": cloud.url,
        },
    }
    config = {
        "model_list": [{"model_name": name, "litellm_params": route} for name, route in routes.items()],
        "general_settings": {"master_key": KEY, "forward_client_headers_to_llm_api": True},
        "router_settings": {"num_retries": 0, "disable_cooldowns": True},
        "litellm_settings": {"telemetry": False},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    variables = cloud.variables | {f"LITELLM_LOCAL_{name}": "True" for name in LOCAL_FILES}
    try:
        with serving("litellm", ["--config", "config.yaml"], "/health/liveliness", folder, variables) as url:
            yield {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY}
    finally:
        cloud.close()


def test_through_litellm_a_task_lands_and_errors_keep_their_meaning(litellm, local_project, model, only, ask):
    project, scripts = local_project, honest()
    project.configure('[prices."team-default"]\ninput = 2.0\noutput = 10.0\n[agents.reviewer]\nmodel = "on-bedrock"')
    model.script(**scripts | {"coder": [call("list_files").but(thinking="First a look."), scripts["coder"]]})
    run = project.run(None, ANTHROPIC_MODEL="team-default", **litellm)
    assert run.statuses == ["done"], run.err
    second = model.requests_of("coder")[1]
    assert second.body["messages"][1]["content"][0]["thinking"] == "First a look."
    assert run.json["usage"]["cache_read_tokens"] >= second.usage["cache_read_input_tokens"] > 0

    only(litellm)
    assert not counts_tokens("no-such-model")
    assert "Invalid model name" in ask("no-such-model").said
    for name in ("team-default", "on-bedrock"):
        for reply, cause in [
            (error(400, message="prompt is too long: 210000 tokens > 200000 maximum"), "too-long"),
            (error(429, message="Slow down"), "busy"),
        ]:
            model.script(coder=reply)
            assert (failure := ask(name)).cause == cause, failure
            assert "request id" in failure.said
    model.script(coder=refusal("cyber"))
    assert "category cyber" in ask("team-default").refusal


@pytest.fixture
def llama(tmp_path_factory):
    pytest.importorskip("gguf")
    from tests.endpoints.tiny_model import write_model

    folder = tmp_path_factory.mktemp("llama")
    write_model(folder / "tiny.gguf")
    arguments = ["--model", "tiny.gguf", "--ctx-size", "16384", "--parallel", "1", "--threads", "1", "--offline"]
    with serving("llama-server", [*arguments, "--api-key", KEY], "/health", folder, {}) as url:
        yield {"ANTHROPIC_BASE_URL": f"{url}/v1", "ANTHROPIC_API_KEY": KEY}


def test_llama_cpp_takes_the_agents_requests_and_its_limits_are_named(llama, local_project, only, ask):
    limits = "".join(f"[agents.{name}]\nmax_tokens = 8\n" for name in ("planner", "diagnostician"))
    local_project.configure(f"{limits}[prices.tiny]\ninput = 0.0\noutput = 0.0")
    run = local_project.run(None, "--model", "tiny", **llama)
    assert run.statuses == ["stuck"], run.err
    assert "cut off at max_tokens (8)" in run.err
    assert run.json["usage"]["usd"] == 0 < run.json["usage"]["output_tokens"]

    only(llama)
    reply = ask("tiny")
    assert (reply.content[0]["text"], reply.stop_reason, reply.usage["output_tokens"]) == ("a" * 16, "max_tokens", 16)
    assert ask("tiny", "b" * 20_000).cause == "too-long"
    only(llama | {"ANTHROPIC_API_KEY": "made-up-and-wrong"})
    assert "refused the key" in ask("tiny").reason
