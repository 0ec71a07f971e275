"""Producers, passwords and TLS, against a Redis on a port."""

import json
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from urllib.parse import quote

import pytest

from tests.fleet.producer import outcome, slugify
from tests.fleet.test_flower import ask, start, steps
from tests.harness import ROOT, Fleet, Project, any_task, clean_environment, honest, until

pytestmark = pytest.mark.heavy
PASSWORD = "made/up:p@ss"
LOGIN = f"default:{quote(PASSWORD, safe='')}"


@contextmanager
def served(model, folder, port_option, *options):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--bind", "127.0.0.1", port_option, str(port), *options]
    fleet = Fleet(folder / "fleet", clean_environment(model, folder / "home"), options)
    project = Project(folder / "project", fleet.env | {"GREENLOOP_ALLOWED_REPOS": str(folder / "project")})
    try:
        fleet.redis.config_set("requirepass", PASSWORD)
        yield fleet, project, port
    finally:
        project.close()
        fleet.close()


def test_each_example_producer_gets_its_task_landed(model, tmp_path):
    model.script(**any_task())
    examples = shutil.copytree(ROOT / "examples/producers", tmp_path / "producers")
    subprocess.run(["npm", "install", "--no-audit", "--no-fund"], cwd=examples, check=True)
    bare = tmp_path / "only-celery"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", bare], check=True)
    install = ["-m", "pip", "--python", bare / "bin/python", "install", "-q", "--no-compile", "celery[redis]"]
    subprocess.run([sys.executable, *install], check=True)
    assert subprocess.run([bare / "bin/python", "-c", "import orchestrator"], cwd=examples).returncode == 1
    producers = {
        "client": [sys.executable, "with_client.py"],
        "celery": [bare / "bin/python", "with_celery.py"],
        "node": ["node", "submit.mjs"],
        "shell": ["sh", "submit.sh"],
    }
    with served(model, tmp_path, "--port") as (_, project, port):
        project.env["GREENLOOP_REDIS_URL"] = f"redis://{LOGIN}@127.0.0.1:{port}/2"
        start(project, "up")
        for name, command in producers.items():
            arguments = [*command, project.root, f'"Please": Add {name}', f"ticket-{name}"]
            printed = subprocess.check_output(arguments, cwd=examples, env=project.env, timeout=60)
            assert name in project.on_branch(f"shop/{name}.py", json.loads(printed)["commit"])


def test_every_part_works_over_tls_and_a_wrong_certificate_or_password_is_refused(model, tmp_path):
    model.script(**honest())
    certificate, key = str(tmp_path / "redis.crt"), str(tmp_path / "redis.key")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*request.split(), "-out", certificate, "-keyout", key], check=True, capture_output=True)
    tls = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    with served(model, tmp_path, "--tls-port", *tls) as (fleet, project, port):
        unverified = f"rediss://{LOGIN}@127.0.0.1:{port}/0"
        url = project.env["GREENLOOP_REDIS_URL"] = f"{unverified}?ssl_ca_certs={certificate}"
        for wrong, words in [
            (unverified, "certificate verify failed"),
            (url.replace("127.0.0.1", "localhost"), "mismatch"),
            (url.replace(LOGIN, ":not-this-one"), "password"),
        ]:
            refused = project.greenloop("worker", GREENLOOP_REDIS_URL=wrong)
            assert (refused.status, words in refused.err) == (2, True), refused.err
            assert "made" not in refused.err and "not-this-one" not in refused.err
        _, page = start(project, "up")
        assert outcome(fleet.redis, slugify(project.root))["status"] == "done"
        until(lambda: "git: move" in str(steps(page)))
        shown = ask(f"{page}/broker")[1] + ask(f"{page}/api/workers?refresh=1")[1]
        assert "greenloop.coder" in shown
        assert PASSWORD not in shown and LOGIN not in shown
