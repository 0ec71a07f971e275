"""`greenloop doctor`: its checks, their cures, and the replay of past commits."""

import pytest

from orchestrator.store import presence, results
from tests.harness import SLUG_CODE, SLUG_TEST, honest, until
from tests.web.server import Server
from workers.testing import finish


def failures(result):
    return {check["name"]: check["detail"] for check in result.json["checks"] if not check["ok"]}


@pytest.mark.heavy
def test_doctor_replays_commits_and_says_why_one_would_not_have_landed(project, model, client, tmp_path):
    until(lambda: all(presence.is_present(client.store, role) for role in ("git", presence.ORCHESTRATOR)))
    project.commit({"tests/test_slug.py": SLUG_TEST, "shop/slug.py": SLUG_CODE})
    good = project.git("rev-parse", "HEAD").strip()
    project.commit({"README.md": "Only words.", "tests/test_words.py": "def test_words():\n    assert 1\n"})
    project.commit({"shop/more.py": "", "tests/test_more.py": "def test_more():\n    assert 1\n"})
    position = results.last_position(client.store)
    result = project.greenloop("doctor", "--replay", "5", "--json")
    assert (result.status, failures(result)) == (0, {}), result.err
    assert {"git", "redis", "sandbox", "key", "set-up", "tests"} < {each["name"] for each in result.json["checks"]}
    needless, landing = result.json["replay"]
    assert (landing["commit"], landing["lands"], needless["lands"]) == (good, True, False)
    assert "pass already" in needless["reason"]
    assert (model.requests, project.git("branch", "--list", "greenloop/*")) == ([], "")
    own = [each for each in client.sessions() if each["repo"] == str(project.root)]
    announced = results.read_after(client.store, position, 0.01)[1]
    assert own and not announced.keys() & {each["id"] for each in own}
    model.script(**honest(planner=finish("Only you can.", kind="person")))
    namesake = client.submit(repo=str(project.root), input={"task": own[0]["title"]})
    client.wait(namesake, 60)
    shown = project.greenloop("status", "--json").json["sessions"]
    assert [each["id"] for each in shown if each["repo"]] == [namesake, f"{namesake}-1"]
    with Server(project.env, tmp_path) as server:
        overview = server.get("/").text
    client.cancel(namesake)
    assert namesake in overview and not any(each["id"] in overview for each in own)


def test_doctor_gives_every_failure_with_its_cure(local_project):
    local_project.configure(setup="echo no luck; exit 1")
    result = local_project.greenloop("doctor", "--json", ANTHROPIC_API_KEY="made-up-and-wrong")
    found = failures(result)
    assert (result.status, list(found)) == (2, ["key", "tests"])
    assert "Check ANTHROPIC_API_KEY" in found["key"]
    assert "no luck" in found["tests"] and "[tests] setup" in found["tests"]


def test_doctor_does_not_wait_for_a_fleet_that_is_not_there(local_project, own_fleet, tmp_path):
    idle = local_project.greenloop("doctor", "--json", GREENLOOP_REDIS_URL=own_fleet.url)
    assert "greenloop worker" in failures(idle)["workers"]
    gone = local_project.greenloop("doctor", "--json", GREENLOOP_REDIS_URL=f"unix://{tmp_path}/none")
    assert list(failures(gone)) == ["redis"]
    own_fleet.close()


def test_run_misses_a_key_before_the_set_up(local_project, tmp_path):
    local_project.configure(setup="exit 1")
    del local_project.env["ANTHROPIC_API_KEY"]
    run = local_project.greenloop("run", HOME=str(tmp_path), XDG_CONFIG_HOME=str(tmp_path))
    assert (run.status, run.err) == (2, "There is no API key. Set ANTHROPIC_API_KEY.\n")
