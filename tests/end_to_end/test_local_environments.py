"""Local commands that overlap, each with an environment of its own."""

import os
import signal
import threading
from contextlib import closing, suppress

import psutil
import pytest

from orchestrator import Client
from orchestrator.store import keys, ledger
from tests.harness import LIST, ROOT, SLUG_CODE, Project, honest, processes_in, until
from tests.web.server import Server
from workers.testing import ScriptedModel, call, error, finish, hang, write

MODULE = "tests.end_to_end.shell_steps"
LOOK_ASK_LOOK = f"""
name = "looks"
start = "before"
steps.before = {{ function = "{MODULE}:look", on.success = "ask" }}
steps.ask = {{ gate = "Go on?", on.approved = "after", on.rejected = "stuck" }}
steps.after = {{ function = "{MODULE}:look", on.success = "done" }}
"""


@pytest.fixture
def other_model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def other(local_project, other_model, tmp_path):
    """A second repository, in a shell with the same GREENLOOP_HOME and another account."""
    with closing(Project(tmp_path / "other", other_model.environment(local_project.env))) as project:
        yield project


def agents(model):
    return [request.agent for request in model.requests]


def status_of(project, id):
    return project.show(id)["status"]


def kill_engines(home):
    """As a power cut would. They are all processes of this test's own commands."""
    while found := processes_in(home):
        for process in found:
            with suppress(psutil.NoSuchProcess):
                process.kill()


def start_up(project, **env):
    up = project.start("up", "--port", "0", **env)
    assert "Flower" in up.stdout.readline()
    return up


def without_account(env):
    return {name: value for name, value in env.items() if not name.startswith("ANTHROPIC_")}


@pytest.mark.heavy
def test_a_second_run_has_its_own_cap_account_and_path_and_outlives_the_first(
    local_project, model, other, other_model, tmp_path
):
    model.script(planner=hang())
    first = local_project.start("run")
    model.wait_for("planner", timeout=90)

    # But for the cap, it is the first one's environment.
    capped = other.run(GREENLOOP_DAILY_USD="0", **model.environment({}))
    assert (capped.status, capped.statuses, agents(model)) == (3, ["waiting"], ["planner"])

    (tool := tmp_path / "tools/only-here").parent.mkdir()
    tool.write_text("#!/bin/sh\necho found-on-my-path\n")
    tool.chmod(0o755)
    release = threading.Event()
    other_model.script(**honest(planner=[call("read_file", path=LIST), hang(release)]))
    other_model.script(test_maker=[call("run", command="only-here"), honest()["test_maker"]])
    second = other.start("run", "--json", PATH=f"{other.env['PATH']}{os.pathsep}{tool.parent}")
    other_model.wait_for("planner", turn=1, timeout=90)

    commands = " ".join(part for each in processes_in(tmp_path) for part in each.info["cmdline"]).encode()
    files = [file.read_bytes() for file in (tmp_path / "home/data").rglob("*") if file.is_file()]
    assert not [key for key in (model.key, other_model.key) for text in (commands, *files) if key.encode() in text]

    first.send_signal(signal.SIGINT)
    assert first.wait(30) == 130
    release.set()
    done = other.finish(second)
    assert (done.statuses, done.only_task["session"]) == (["done"], capped.only_task["session"])
    assert "found-on-my-path" in other_model.requests_of("test-maker")[1].results[0]
    assert agents(model) == ["planner"]


def test_a_job_goes_on_in_the_environment_of_the_client_that_answers_it(local_project, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", local_project.env | {"PYTHONPATH": str(ROOT), "SHELL_NAME": "first"})
    file = tmp_path / "seen"
    with Client(modules=[MODULE]) as first:
        id = first.submit(workflow_toml=LOOK_ASK_LOOK, input={"file": str(file)})
        assert first.wait(id, 60).status == "waiting"
        os.environ["TERM_SESSION_ID"] = "another window"
        with Client(modules=[MODULE]) as same:
            assert same.engine == first.engine
        os.environ["SHELL_NAME"] = "second"
        with Client(modules=[MODULE]) as second:
            second.approve(id)
            assert second.wait(id, 60).status == "done"
    assert file.read_text().split() == ["first", "second"]


def test_the_name_of_an_engine_says_nothing_without_its_data_folder(local_project, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", local_project.env)
    names, salt = [], tmp_path / "home/data/salt"
    for lose_salt in (False, True, False):
        with Client() as client:
            names.append(client.engine)
        assert salt.stat().st_mode & 0o777 == 0o600
        if lose_salt:
            salt.unlink()
    assert names[0] == names[1] != names[2]


@pytest.mark.heavy
def test_a_detached_run_that_is_resumed_in_mid_turn_moves_after_that_turn(local_project, model, other_model):
    release = threading.Event()
    model.script(**honest(coder=hang(release, write("shop/slug.py", SLUG_CODE))))
    other_model.script(**honest(coder=finish()))
    id = local_project.greenloop("run", "--detach").out.strip()
    model.wait_for("coder", timeout=90)
    assert local_project.greenloop("resume", id, **other_model.environment({})).status == 0
    # A command that only looks changes nothing, whatever its environment.
    assert local_project.greenloop("status", "--json", GREENLOOP_DAILY_USD="0").json["stranded"] == []
    release.set()
    assert local_project.greenloop("logs", id, "--follow").status == 0
    assert local_project.on_branch("shop/slug.py") == SLUG_CODE
    assert agents(model) == ["planner", "test-maker", "coder"]
    assert [(request.agent, request.turn) for request in other_model.requests] == [("coder", 1), ("reviewer", 0)]


@pytest.mark.heavy
def test_a_run_that_is_watched_keeps_its_environment_when_another_shell_resumes_it(local_project, model, other_model):
    release = threading.Event()
    model.script(**honest(planner=hang(release)))
    run = local_project.start("run", "--json")
    id = model.wait_for("planner", timeout=90).session.partition("-")[0]
    assert local_project.greenloop("resume", id, **other_model.environment({})).status == 0
    release.set()
    assert (local_project.finish(run).statuses, other_model.requests) == (["done"], [])


@pytest.mark.heavy
def test_a_failed_job_is_retried_with_the_key_of_the_shell_that_retries(local_project, model, other, other_model):
    other_model.script(planner=hang())
    other.start("run")
    model.script(**honest())
    id = local_project.greenloop("submit", "--input", "task=Add slugify", ANTHROPIC_API_KEY="wrong").out.strip()
    until(lambda: status_of(local_project, id) == "failed", 90)
    assert local_project.greenloop("retry", f"{id}-1").status == 0
    until(lambda: status_of(local_project, id) == "done", 90)
    assert id not in {request.session.partition("-")[0] for request in other_model.requests}


@pytest.mark.heavy
def test_a_job_whose_engine_has_gone_is_not_taken_by_a_stranger_and_says_how_to_go_on(
    local_project, model, other, other_model, tmp_path, monkeypatch
):
    model.script(planner=hang())
    id = local_project.greenloop("submit", "--input", "task=Add slugify").out.strip()
    model.wait_for("planner", timeout=90)
    kill_engines(tmp_path / "home")
    other_model.script(**honest())
    assert other.run().statuses == ["done"]
    assert agents(other_model) == ["planner", "test-maker", "coder", "reviewer"]
    assert f"greenloop resume {id}" in local_project.greenloop("status").err

    monkeypatch.setattr(os, "environ", other.env | {"SHELL_NAME": "third"})
    with Client() as client:
        assert client.wait(id, 90).status == "done"
        assert len(model.requests) == 1
    with Client() as client:
        client.start_engine()
        assert client.store.redis.hkeys(keys.PUBLISHED) == []


@pytest.mark.heavy
def test_a_command_with_no_key_borrows_that_of_up_and_keeps_its_own_cap(local_project, model):
    model.script(**honest())
    up = start_up(local_project)
    local_project.env = without_account(local_project.env)
    assert (local_project.run(GREENLOOP_DAILY_USD="0").status, model.requests) == (3, [])
    assert local_project.run(SHELL_NAME="second").statuses == ["done"]
    up.send_signal(signal.SIGINT)
    assert local_project.finish(up).status == 0


@pytest.mark.heavy
def test_the_key_of_up_comes_with_its_cap_and_goes_to_no_other_address(local_project, model, other, other_model):
    model.script(**honest())
    other_model.script(**honest())
    start_up(local_project, GREENLOOP_DAILY_USD="0")
    local_project.env = without_account(local_project.env)
    assert local_project.run(SHELL_NAME="second").status == 3
    assert "There is no API key" in local_project.run(ANTHROPIC_BASE_URL=other_model.url).err
    assert (model.requests, other_model.requests) == ([], [])
    assert other.run().statuses == ["done"]


@pytest.mark.heavy
def test_doctor_checks_its_own_key_while_another_command_runs(local_project, model, other):
    model.script(planner=hang())
    local_project.start("run")
    model.wait_for("planner", timeout=90)
    checks = other.greenloop("doctor", "--json", ANTHROPIC_API_KEY="wrong").json["checks"]
    assert [check["name"] for check in checks if not check["ok"]] == ["key"]


@pytest.mark.heavy
def test_what_one_path_set_up_is_not_used_for_another(local_project, model, tmp_path):
    test = "import pathlib\n\n\ndef test_built():\n    assert pathlib.Path('built').read_text() == 'good\\n'\n"
    local_project.configure(setup="compiler > built")
    local_project.commit({"tests/test_built.py": test, ".gitignore": "__pycache__/\nbuilt\n"})
    model.script(planner=error(401))
    said = {}
    for kind, script in (("good", "echo good"), ("broken", "echo It is broken >&2; exit 1")):
        (tool := tmp_path / kind / "compiler").parent.mkdir()
        tool.write_text(f"#!/bin/sh\n{script}\n")
        tool.chmod(0o755)
        said[kind] = local_project.greenloop("doctor", PATH=f"{local_project.env['PATH']}{os.pathsep}{tool.parent}")
    assert (said["good"].status, "It is broken" in said["broken"].out) == (0, True)


@pytest.mark.heavy
def test_serve_runs_its_jobs_with_its_own_account_beside_a_run(local_project, model, other, other_model, tmp_path):
    model.script(planner=hang())
    other_model.script(**honest())
    local_project.start("run")
    model.wait_for("planner", timeout=90)
    with Server(other.env, tmp_path) as server:
        id = server.post("/v1/sessions", json={"repo": str(other.root), "input": {"task": "Add slugify"}}).json()["id"]
        until(lambda: server.status(id) == "done", 90)
    assert agents(model) == ["planner"]


@pytest.mark.heavy
def test_while_up_runs_a_job_under_its_own_daily_cap_goes_on_at_midnight(local_project, model, monkeypatch):
    model.script(**honest())
    up = start_up(local_project)
    monkeypatch.setattr(os, "environ", local_project.env)
    with Client() as client:
        client.store.redis.hset(today := ledger.today(client.store), "charged", 5 * ledger.NANO)
        id = local_project.greenloop("submit", "--input", "task=Add slugify", GREENLOOP_DAILY_USD="5").out.strip()
        until(lambda: client.session(id).status == "waiting", 90)
        # Long enough for an engine with nothing to wait for to have gone.
        assert local_project.greenloop("doctor").status == 0
        client.store.redis.delete(today)
        client.store.redis.zadd(keys.ALARMS, {f"{id}-1": 0})
        until(lambda: client.session(id).status == "done", 90)
    up.send_signal(signal.SIGINT)
    assert local_project.finish(up).status == 0
