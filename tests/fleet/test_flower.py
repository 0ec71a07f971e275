"""`greenloop up` and Flower: what they show, revoking a step, and the login."""

import json
import os
import re
import shutil
import signal
import socket
import urllib.error
import urllib.request
from base64 import b64encode
from pathlib import Path

import psutil
import pytest
import redis

from orchestrator import Client
from tests.fleet.producer import outcome, result, slugify, xadd
from tests.harness import SLUG_CODE, Project, honest, processes_in, until
from workers.testing import hang

LOGIN = "ops:made-up"


def basic(login):
    return {"Authorization": f"Basic {b64encode(login.encode()).decode()}"}


def start(project, command, *arguments, **env):
    process = project.start(command, "--port", "0", *arguments, **{"GREENLOOP_FLOWER_LOGIN": LOGIN} | env)
    line = process.stdout.readline()
    assert "http" in line, process.stderr.read()
    return process, line.split()[-1]


def ask(url, method="GET", login=LOGIN, **headers):
    headers |= basic(login) if login else {}
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(urllib.request.Request(url, headers=headers, method=method), timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""


def steps(page):
    return json.loads(ask(f"{page}/api/tasks")[1])


def embedded_url(project):
    return Path(project.env["GREENLOOP_HOME"], "data/redis.url").read_text()


@pytest.mark.heavy
def test_up_serves_other_commands_and_services_shows_each_step_and_leaves_nothing(local_project, model, tmp_path):
    model.script(**honest())
    up, page = start(local_project, "up")
    assert page.startswith("http://127.0.0.1:")
    dashboard = up.stdout.readline().split()[-1]
    assert (ask(f"{dashboard}/healthz")[0], ask(f"{dashboard}/v1/sessions")[0]) == (200, 401)
    url = embedded_url(local_project)
    with redis.Redis.from_url(url) as store:
        done = outcome(store, slugify(local_project.root))
        assert done["status"] == "done"
        published = sum(map(int, store.hvals("greenloop:published")))
    until(lambda: [step["state"] for step in steps(page).values()] == ["SUCCESS"] * published)
    names = {step["name"]: id for id, step in steps(page).items()}
    assert names["git: prepare"].startswith(f"{done['session']}@")
    assert any(name.startswith("coder: ") and id.startswith(f"{done['session']}-1@") for name, id in names.items())
    shown = json.dumps(steps(page)) + ask(f"{page}/api/workers?refresh=1")[1] + ask(f"{page}/broker")[1]
    assert "broker_url" in shown
    for private in (model.key, re.search(r"//:(\w+)@", url)[1], "slugify", SLUG_CODE):
        assert private not in shown

    second = local_project.greenloop("up", "--port", "0")
    assert (second.status, "already running" in second.err) == (2, True)

    model.script(planner=hang())
    local_project.env = {name: value for name, value in local_project.env.items() if "ANTHROPIC" not in name}
    submitted = local_project.greenloop("submit", "--input", "task=Add more")
    assert submitted.status == 0, submitted.err
    model.wait_for("planner", count=2)
    up.send_signal(signal.SIGINT)
    assert local_project.finish(up).status == 0
    assert processes_in(tmp_path) == []

    start(local_project, "up", **model.environment({}))
    assert model.wait_for("planner", count=3).task == "Add more"


@pytest.mark.heavy
def test_revoking_a_running_step_cancels_its_session_and_a_finished_one_is_left(own_fleet, model, tmp_path):
    model.script(**honest(planner=hang()))
    project = Project(tmp_path / "project", own_fleet.env | {"GREENLOOP_LEASE_SECONDS": "30"})
    up, page = start(project, "up", GREENLOOP_ALLOWED_REPOS=str(project.root))
    try:
        xadd(own_fleet.redis, job := slugify(project.root))
        task = model.wait_for("planner").session
        running = until(lambda: next((id for id in steps(page) if id.startswith(task)), None))
        finished = next(id for id, step in steps(page).items() if step["name"] == "git: prepare")
        worker = steps(page)[running]["worker"]
        assert ask(f"{page}/api/task/revoke/{finished}?terminate=true", "POST")[0] == 200
        until(lambda: worker in ask(f"{page}/api/workers?refresh=1")[1])
        assert ask(f"{page}/api/worker/queue/add-consumer/{worker}?queue=greenloop.intake", "POST")[0] == 403
        with Client(own_fleet.url) as client:
            assert {each["status"] for each in client.sessions()} == {"running"}
            assert ask(f"{page}/api/task/revoke/{running}?terminate=true", "POST")[0] == 200
            assert result(own_fleet.redis, job)["status"] == "cancelled"
            assert client.session(task).note == "Its step was revoked."
        assert [project.greenloop("health", role).status for role in ("coder", "juggler")] == [0, 1]
        process = psutil.Process(int(re.search(r"-(\d+)@", worker)[1]))
        assert ask(f"{page}/api/worker/shutdown/{worker}", "POST")[0] == 200
        until(lambda: not process.is_running())
    finally:
        up.kill()
        project.close()
    until(lambda: not [each for each in processes_in("greenloop-up-") if own_fleet.url in _environ(each)])


def _environ(process):
    try:
        return process.environ().values()
    except psutil.Error:
        return ()


def test_flower_answers_only_its_own_pages_and_lists_queues_that_nobody_serves(own_fleet, tmp_path):
    project = Project(tmp_path / "project", own_fleet.env)
    _, page = start(project, "flower")
    try:
        project.greenloop("submit", "--input", "task=Add slugify")
        queues = json.loads(ask(f"{page}/api/queues/length")[1])["active_queues"]
        assert {each["name"]: each["messages"] for each in queues} == {"greenloop.git": 1, "greenloop.intake": 0}
        assert ask(f"{page}/api/tasks", Origin=page)[0] == 200
        assert ask(f"{page}/api/task/revoke/x", "POST", Origin="http://other.test")[0] == 403
        assert ask(f"{page}/api/task/send-task/greenloop.submit", "POST")[0] == 403
    finally:
        project.close()


def test_a_login_covers_every_page(project):
    _, page = start(project, "flower")
    for path in ("/", "/api/tasks", "/metrics"):
        assert [ask(page + path, login=login)[0] for login in (None, "ops:wrong", LOGIN)] == [401, 401, 200]


def test_by_default_flower_has_a_password_that_only_its_owner_can_read(project):
    told = json.loads(project.start("flower", "--port", "0", "--json").stdout.readline())
    file = Path(told["flower_password_file"])
    password = file.read_text().strip()
    assert (file.stat().st_mode & 0o777, len(password)) == (0o600, 43)
    logins = (None, "greenloop:", f"greenloop:{password}")
    assert [ask(f"{told['flower']}/api/tasks", login=login)[0] for login in logins] == [401, 401, 200]


def test_an_open_address_with_no_login_and_a_port_in_use_are_refused_in_one_line(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        for arguments, words in [(["--address", "0.0.0.0"], "GREENLOOP_FLOWER_LOGIN"), ([], "cannot listen")]:
            refused = project.greenloop("flower", "--port", port, *arguments)
            assert (refused.status, words in refused.err, refused.err.count("\n")) == (2, True, 1)


@pytest.mark.heavy
def test_in_a_browser_a_person_sees_workers_queues_and_steps_and_ends_one(local_project, model, tmp_path):
    from playwright.sync_api import expect, sync_playwright

    model.script(**honest(coder=hang()))
    _, address = start(local_project, "up")
    # With the same environment as `up`, the run shares its worker.
    run = local_project.start("run", "--json", GREENLOOP_FLOWER_LOGIN=LOGIN)
    task = model.wait_for("coder", timeout=90).session
    pictures = Path(os.environ.get("TEST_SCREENSHOTS", tmp_path))
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_extra_http_headers(basic(LOGIN))
        page.goto(address)
        expect(page.get_by_role("row").filter(has_text="greenloop-")).to_contain_text("Online")
        page.screenshot(path=pictures / "workers.png")
        page.goto(f"{address}/broker")
        expect(page.get_by_role("row").filter(has_text="greenloop.coder")).to_contain_text("0")
        page.screenshot(path=pictures / "queues.png")
        page.goto(f"{address}/tasks")
        row = page.get_by_role("row").filter(has_text="coder: ")
        expect(row).to_contain_text(task)
        page.screenshot(path=pictures / "steps.png")
        row.get_by_role("link", name=task).click()
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Terminate").click()
        page.screenshot(path=pictures / "step.png")
        assert local_project.finish(run).statuses == ["open"]
    with Client(embedded_url(local_project)) as client:
        assert client.session(task).status == "cancelled"
