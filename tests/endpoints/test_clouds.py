"""Bedrock, Vertex and Foundry, through the SDK's own clients."""

import sys

import pytest

from orchestrator.core.accounts import account_of
from orchestrator.core.errors import InputError
from orchestrator.core.session import Spec
from orchestrator.core.settings import read_settings
from orchestrator.store.environment import read_environment
from orchestrator.workflows import built_in
from tests.cli.chat.chat_user import needs_claude, piped, router, started
from tests.end_to_end.test_prices import priced, rates
from tests.endpoints.clouds import CLOUD_VARIABLES, Cloud
from tests.harness import honest
from workers.agent.model import has_credentials
from workers.agent.providers import provider
from workers.step.policy import FleetPolicy
from workers.testing import call, error, overloaded_midstream, say

LIBRARIES = {"bedrock": "boto3", "vertex": "google.auth", "foundry": "azure.identity"}
SONNET, HAIKU = "claude-sonnet-5-6", "claude-haiku-4-5"


@pytest.fixture(params=LIBRARIES)
def cloud(request, model, tmp_path):
    pytest.importorskip(LIBRARIES[request.param])
    (tmp_path / "shared").mkdir()
    cloud = Cloud(request.param, model, tmp_path / "shared")
    yield cloud
    cloud.close()


@pytest.mark.parametrize(
    ("name", "region", "model", "id", "price"),
    [
        ("bedrock", "us-east-1", SONNET, "us.anthropic.claude-sonnet-5-6", (2.2, 11)),
        ("bedrock", "sa-east-1", SONNET, "global.anthropic.claude-sonnet-5-6", (2, 10)),
        ("bedrock", "eu-west-1", HAIKU, "eu.anthropic.claude-haiku-4-5-20251001-v1:0", (1.1, 5.5)),
        ("bedrock", "us-east-1", "global.anthropic.claude-opus-5-6", "global.anthropic.claude-opus-5-6", (4, 20)),
        ("vertex", "global", SONNET, SONNET, (2, 10)),
        ("vertex", "us-east5", HAIKU, "claude-haiku-4-5@20251001", (1.1, 5.5)),
        ("foundry", "", SONNET, SONNET, (2, 10)),
    ],
)
def test_a_model_gets_the_providers_id_and_price(only, name, region, model, id, price):
    only({"GREENLOOP_PROVIDER": name, "AWS_REGION": region, "CLOUD_ML_REGION": region})
    assert (provider().id_of(model), rates(priced(model))) == (id, price)


def test_an_account_is_the_providers_variables_and_no_choice_of_model():
    assert account_of({"ANTHROPIC_MODEL": "opus", "AWS_PROFILE": "work"}) == {}
    bedrock = {"GREENLOOP_PROVIDER": "bedrock", "AWS_PROFILE": "work"}
    assert account_of(bedrock | {"AZURE_CLIENT_ID": "1"}) == bedrock


@pytest.mark.parametrize(
    ("variables", "named"),
    [
        ({"GREENLOOP_PROVIDER": "aws"}, "'bedrock'"),
        ({"GREENLOOP_PROVIDER": "bedrock"}, "pip install '.[bedrock]'"),
        ({"GREENLOOP_PROVIDER": "foundry"}, "ANTHROPIC_FOUNDRY_RESOURCE"),
        ({"GREENLOOP_PROVIDER": "foundry", "ANTHROPIC_FOUNDRY_BASE_URL": "http://127.0.0.1:1"}, "FOUNDRY_API_KEY"),
    ],
)
def test_what_a_provider_lacks_is_named_and_nothing_is_sent(only, monkeypatch, variables, named):
    only(variables)
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(InputError) as refused:
        has_credentials()
    assert named in str(refused.value)


@pytest.mark.parametrize("name", ["AWS_SECRET_ACCESS_KEY", "~/.aws/credentials", "~/keys/aws"])
def test_set_up_is_not_lent_the_providers_credentials(only, name):
    settings = read_settings(f'[sandbox]\ncredentials = ["{name}"]')
    spec = Spec(id="1", workflow=built_in("run"), list_path="tasks.md")
    only({"AWS_SHARED_CREDENTIALS_FILE": "~/keys/aws"})
    assert FleetPolicy(read_environment()).constrain(spec, settings) == settings
    only({"AWS_SHARED_CREDENTIALS_FILE": "~/keys/aws", "GREENLOOP_PROVIDER": "bedrock"})
    with pytest.raises(InputError, match="account with Bedrock"):
        FleetPolicy(read_environment()).constrain(spec, settings)


@pytest.mark.heavy
def test_a_clouds_errors_are_sorted_like_the_apis(cloud, model, only, ask):
    only(cloud.variables | (cloud.entra_variables() if cloud.name == "foundry" else {}))
    for reply, cause in [
        (error(429, message="Too many tokens, please wait"), "busy"),
        (overloaded_midstream(say("Some words.")), "busy"),
        (error(400, message="Input is too long for requested model."), "too-long"),
        (error(403, message="No access"), "refused"),
    ]:
        model.script(coder=reply)
        assert (failure := ask()).cause == cause, failure
    assert "(403: No access; request id" in failure.reason
    assert provider().credentials in failure.reason


@pytest.mark.heavy
def test_a_task_lands_through_a_cloud_whose_credentials_no_sandbox_sees(cloud, model, local_project):
    project = local_project
    project.env = cloud.environment(project.env)
    backend = f'[sandbox]\nread = ["{cloud.file.parent}"]'
    project.configure(f'{backend}\n[agents.reviewer]\nmodel = "{HAIKU}"')
    scripts = honest()
    look = call("run", command=f"env | cut -d= -f1; wc -c < {cloud.file}")
    model.script(**scripts | {"coder": [look, scripts["coder"]]})
    run = project.run()
    assert run.statuses == ["done"], run.err
    assert "no known price" not in run.err and run.json["usage"]["unconfirmed_usd"] == 0
    assert (
        set(cloud.ids)
        == {
            "bedrock": {"eu.anthropic.claude-sonnet-5-6", "eu.anthropic.claude-haiku-4-5-20251001-v1:0"},
            "vertex": {SONNET, "claude-haiku-4-5@20251001"},
            "foundry": {SONNET, HAIKU},
        }[cloud.name]
    )
    (seen,) = model.requests_of("coder")[1].results
    assert "PATH" in seen.split() and not [name for name in seen.split() if name.startswith(CLOUD_VARIABLES)]
    assert not cloud.file.exists() or str(cloud.file.stat().st_size) not in seen.split()
    assert model.requests_of("coder")[1].usage["cache_read_input_tokens"] > 0


@pytest.mark.heavy
@needs_claude
@pytest.mark.parametrize("cloud", ["bedrock"], indirect=True)
def test_chat_and_claude_code_go_through_the_cloud_too(cloud, model, local_project):
    project = local_project
    project.env = cloud.environment(project.env) | {"CLAUDE_CODE_USE_BEDROCK": "1"}
    model.script(router=router("claude"), claude=[call("Bash", command="env; echo hi > hi.txt"), say("Done.")])
    told = piped(project, "Add a greeting", "yes")
    assert told.status == 0 and started(told.out), told.out + told.err
    (id,) = started(told.out)
    assert project.on_branch("hi.txt", f"greenloop/{id}") == "hi\n"
    assert set(cloud.ids) == {"eu.anthropic.claude-haiku-5-5", "eu.anthropic.claude-sonnet-5-6"}
    (seen,) = model.requests_of("claude")[1].results
    assert "PATH=" in seen and "AWS_" not in seen
