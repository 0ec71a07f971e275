"""The deployment files under their own tools, and each Compose service as a process on a host of its own."""

import json
import os
import re
import secrets
import subprocess
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from tests.fleet.hosts import Network
from tests.harness import BIN, LIST, ROOT, Project, any_task, clean_environment, until

pytestmark = pytest.mark.heavy
PATH = f"{BIN}{os.pathsep}{os.environ['PATH']}"
SECRETS = {
    name: secrets.token_hex(12)
    for name in ("REDIS_PASSWORD", "REPO_READ_TOKEN", "REPO_WRITE_TOKEN", "ANTHROPIC_API_KEY", "GREENLOOP_API_TOKEN")
} | {"GREENLOOP_FLOWER_LOGIN": "ops:made-up", "GREENLOOP_ALLOWED_REPOS": "https://git.test/*"}
REPLICAS = {"orchestrator": 2, "tester": 2}


def tool(*command, **env):
    done = subprocess.run(command, cwd=ROOT, env={"PATH": PATH} | env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def compose(**env):
    listed = tool("docker-compose", "--env-file", os.devnull, "config", "--format", "json", **SECRETS | env)
    return json.loads(listed)["services"]


def holders(services, secret):
    return {name for name, service in services.items() if SECRETS[secret] in json.dumps(service)}


def test_compose_gives_each_service_only_what_it_needs():
    services = compose()
    assert holders(services, "REPO_WRITE_TOKEN") == {"git"}
    assert holders(services, "ANTHROPIC_API_KEY") == {"coder", "agents"}
    published = {
        name: [port["host_ip"] for port in each["ports"]] for name, each in services.items() if "ports" in each
    }
    assert published == {"flower": ["127.0.0.1"], "serve": ["127.0.0.1"]}
    assert holders(services, "GREENLOOP_API_TOKEN") == {"serve"}
    for service in services.values():
        assert service["user"] in ("redis", "10001:10001")
        assert service["cap_drop"] == ["ALL"]
        assert not service.keys() & {"privileged", "cap_add", "container_name"}
    with pytest.raises(AssertionError, match="Set REDIS_PASSWORD"):
        compose(REDIS_PASSWORD="")


def test_the_dockerfile_passes_hadolint_and_what_it_copies_builds_the_package(tmp_path):
    tool("hadolint", "deploy/Dockerfile")
    sent = (ROOT / "deploy/Dockerfile.dockerignore").read_text().split()
    for *sources, target in map(str.split, re.findall(r"^COPY (.*)", (ROOT / "deploy/Dockerfile").read_text(), re.M)):
        assert {f"!{source}" for source in sources} <= set(sent)
        place = tmp_path / target.lstrip("/")
        (place if target.endswith("/") else place.parent).mkdir(parents=True, exist_ok=True)
        tool("cp", "-r", *sources, str(place))
    tool(
        "pip", "wheel", "--no-deps", "--wheel-dir", str(tmp_path), str(tmp_path / "src"), **os.environ | {"PATH": PATH}
    )
    packed = tool("python", "-m", "zipfile", "-l", str(*tmp_path.glob("*.whl")))
    assert all(
        name in packed for name in ("lua/gather.lua", "workflows/tdd.toml", "prompts/coder.md", "static/page.js")
    )


def test_the_kubernetes_manifests_are_valid_run_the_same_commands_and_scale_on_their_own_queues():
    import kubernetes_validate
    import yaml

    found = list(yaml.safe_load_all(tool("kubectl", "kustomize", "deploy/kubernetes")))
    for each in found:
        if not each["apiVersion"].startswith("keda.sh/"):
            kubernetes_validate.validate(each, "1.34", strict=True)
    pods = {
        each["metadata"]["name"]: each["spec"]["template"]["spec"]
        for each in found
        if "template" in each.get("spec", {})
    }
    services = compose()
    assert pods.keys() == services.keys()
    for name, pod in pods.items():
        (container,) = pod["containers"]
        command = [word.replace(SECRETS["REDIS_PASSWORD"], "$(REDISCLI_AUTH)") for word in services[name]["command"]]
        assert container["args"][: len(command)] == command
        assert ["CMD", *container["readinessProbe"]["exec"]["command"]] == services[name]["healthcheck"]["test"]
        ready, live = (container[probe]["exec"]["command"] for probe in ("readinessProbe", "livenessProbe"))
        if name != "redis":
            assert (live, services[name]["environment"]["GREENLOOP_WATCHDOG_SECONDS"]) == ([*ready, "--live"], "120")
        assert pod["securityContext"]["runAsNonRoot"]
        assert ("REPO_WRITE_TOKEN" in str(pod)) == (name == "git")
    scaled = {
        each["spec"]["scaleTargetRef"]["name"]: [
            trigger["metadata"]["listName"] for trigger in each["spec"]["triggers"]
        ]
        for each in found
        if each["kind"] == "ScaledObject"
    }
    workers = {name: each["command"][3] for name, each in services.items() if each["command"][1] == "worker"}
    assert scaled == {name: [f"greenloop.{agent}" for agent in agents.split(",")] for name, agents in workers.items()}


@pytest.fixture
def deployment(model, tmp_path):
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        pytest.skip("Network namespaces need root.")
    with Network(tmp_path) as network:
        project = Project(network.disks / "shop", clean_environment(model, tmp_path / "home"))
        url = network.serve_git(network.disks, SECRETS["REPO_READ_TOKEN"], SECRETS["REPO_WRITE_TOKEN"]) + "/shop"
        account = {"ANTHROPIC_API_KEY": model.key, "ANTHROPIC_BASE_URL": network.relay(urlsplit(model.url).port)}
        services = compose(GREENLOOP_ALLOWED_REPOS=url, **account)
        hosts = {name + "2" * n: each for name, each in services.items() for n in range(REPLICAS.get(name, 1))}
        # What the image itself provides.
        image = {"PATH": PATH, "HOME": str(network.disks), "GREENLOOP_HOME": str(network.disks / "state")}
        image["GIT_CONFIG_SYSTEM"] = str(ROOT / "deploy/gitconfig")

        def execute(host, *words):
            env = image | hosts[host]["environment"]
            return subprocess.run(network.command(host, words), env=env, capture_output=True, text=True, timeout=150)

        def healthy(host):
            return execute(host, *hosts[host]["healthcheck"]["test"][1:]).returncode == 0

        for host in hosts:
            network.add(host)
        assert not healthy("redis")
        network.start("redis", hosts["redis"]["command"], image | hosts["redis"]["environment"])
        until(lambda: healthy("redis"))
        assert not healthy("coder")
        for host in hosts.keys() - {"redis"}:
            network.start(host, hosts[host]["command"], image | hosts[host]["environment"])
        for host in hosts:
            until(lambda host=host: healthy(host), 60)
        yield SimpleNamespace(project=project, url=url, execute=execute)


def test_the_services_land_a_list_from_separate_hosts_and_only_the_git_agent_can_push(deployment, model):
    model.script(**any_task())
    project, url, execute = deployment.project, deployment.url, deployment.execute
    project.commit({LIST: "- [ ] Add one\n- [ ] Add two\n"})
    assert execute("tester", "test", "-e", str(project.root)).returncode == 1

    run = execute("flower", "greenloop", "run", "--repo", url, "--parallel", "2", "--json")
    assert run.returncode == 0, run.stderr
    assert project.on_branch() == "- [x] Add one\n- [x] Add two\n"
    assert {task["commit"] for task in json.loads(run.stdout)["tasks"]} == set(
        project.git("rev-list", "main..greenloop/tasks").split()
    )
    assert (
        "sandbox: landlock"
        in execute("flower", "greenloop", "show", json.loads(run.stdout)["session"], "--json").stdout
    )

    push = ["sh", "-c", f"git clone -q {url} copy && git -C copy push origin HEAD:refs/heads/other"]
    assert "403" in execute("coder", *push).stderr
    assert execute("git", *push).returncode == 0
    assert "NOAUTH" in execute("coder", "redis-cli", "-h", "redis", "ping").stdout
    visit = "import urllib.request as r; r.urlopen('http://flower:5555/')"
    assert "401" in execute("coder", "python", "-c", visit).stderr
