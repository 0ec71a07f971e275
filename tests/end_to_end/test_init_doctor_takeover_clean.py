"""init, doctor, takeover and clean."""

from pathlib import Path

from orchestrator.core.settings import read_settings
from orchestrator.store import results, timers
from tests.harness import LIST, SLUG_CODE, SLUG_TEST, WRONG_CODE, honest, until, writes
from tests.web.server import Server
from workers.testing import by_task, finish


def failures(result):
    return {check["name"]: check["detail"] for check in result.json["checks"] if not check["ok"]}


def test_init_writes_what_is_detected_and_overwrites_nothing(project):
    project.write({"greenloop.toml": None, "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n'})
    assert project.greenloop("init").status == 0
    written = (project.root / "greenloop.toml").read_text()
    tests = read_settings(written).tests
    assert "pytest" in tests.command and "tests/" in tests.paths and "-e ." in tests.setup
    again = project.greenloop("init")
    assert (again.status, (project.root / "greenloop.toml").read_text()) == (2, written)


def test_doctor_replays_commits_and_says_why_one_would_not_have_landed(project, model, client, tmp_path):
    until(lambda: all(timers.is_present(client.store, role) for role in ("git", timers.ORCHESTRATOR)))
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


def test_an_owner_takes_over_a_stuck_task_and_only_a_proven_fix_lands(project, model):
    project.configure("[limits]\nretries = 0\nescalations = 0")
    model.script(**honest(coder=writes({"shop/slug.py": WRONG_CODE})))
    task = project.run().only_task
    assert task["status"] == "stuck"
    assert project.greenloop("apply").status == 0
    id, asked = task["session"], len(model.requests)
    worktree = Path(project.greenloop("takeover", id, "--json").json["worktree"])
    assert [(worktree / path).read_text() for path in ("tests/test_slug.py", "shop/slug.py")] == [SLUG_TEST, WRONG_CODE]
    unproven = project.greenloop("takeover", id, "--land", "--json")
    assert (unproven.status, project.landed()) == (1, [])
    assert "test_slugify" in unproven.json["reason"]
    (worktree / "shop/slug.py").write_text(SLUG_CODE)
    (worktree / "shop/__pycache__").mkdir()
    (worktree / "shop/__pycache__/slug.pyc").touch()
    (worktree / "tests/test_prices.py").write_text("def test_renamed():\n    assert 1\n")
    project.greenloop("takeover", id)
    proven = project.greenloop("takeover", id, "--land")
    assert proven.status == 0, proven.out + proven.err
    assert (project.on_branch(), project.on_branch("shop/slug.py")) == ("- [x] Add slugify\n", SLUG_CODE)
    assert (len(project.landed()), len(model.requests), worktree.exists()) == (1, asked, False)
    shown = project.show(id)
    assert (shown["status"], shown["commit"]) == ("done", project.git("rev-parse", "greenloop/tasks").strip())


def test_a_takeover_loses_nothing_that_did_not_land_and_ticks_only_what_was_done(project, model):
    project.configure("[limits]\nretries = 0\nescalations = 0")
    project.commit({".gitignore": ".env\n", LIST: "- [ ] Write tests for slugify\n- [ ] Slugify\n"})
    planner = by_task({"Write tests": finish(join=[2]), "": finish(kind="person")})
    model.script(**honest(planner=planner, coder=writes({"shop/slug.py": WRONG_CODE})))
    id = project.run().tasks[0]["session"]
    assert "also ticks: Slugify" in project.greenloop("takeover", id).out
    worktree = Path(project.greenloop("takeover", id, "--json").json["worktree"])
    project.git("-C", worktree, "reset", "--hard")
    (worktree / "NOTES.md").write_text("Staged.")
    project.git("-C", worktree, "add", "NOTES.md")
    mine = {"NOTES.md": "Edited.", ".env": "Mine.", LIST: "- [ ] One more\n"}
    for path, text in mine.items():
        (worktree / path).write_text(text)
    landed = project.greenloop("takeover", id, "--land", "--kind", "docs")
    assert landed.status == 0 and ".env" in landed.out and LIST in landed.out, landed.out + landed.err
    assert {path: (worktree / path).read_text() for path in mine} == mine
    assert (project.git("-C", worktree, "show", ":NOTES.md"), project.on_branch("NOTES.md")) == ("Staged.", "Edited.")
    assert project.on_branch().startswith("- [x] Write tests for slugify\n- [ ] Slugify")


def test_a_task_that_was_set_aside_says_why_and_can_be_taken_over(project, model):
    model.script(planner=finish("Legal must word it.", kind="person"))
    run = project.greenloop("run")
    assert run.status == 3 and "Legal must word it." in run.out
    id = project.greenloop("proposals", "--json").json["proposals"][0]["session"]
    project.greenloop("approve", id)
    assert "Legal must word it." in project.greenloop("run").out
    worktree = Path(project.greenloop("takeover", id, "--json").json["worktree"])
    (worktree / "TERMS.md").write_text("Terms.\n")
    assert project.greenloop("takeover", id, "--land", "--kind", "docs").status == 0
    assert project.on_branch("TERMS.md") == "Terms.\n"
    assert project.greenloop("run", "--apply").status == 0
    assert (project.root / LIST).read_text() == "- [x] Add slugify\n"


def test_clean_removes_caches_and_old_runs_and_work_goes_on(local_project, model):
    model.script(**honest())
    assert local_project.run().status == 0
    first = local_project.greenloop("clean", "--json").json
    assert (first["freed_bytes"] > 0, first["runs"]) == (True, 0)
    assert local_project.greenloop("clean", "--days", "0", "--json").json == {
        "freed_bytes": 0,
        "bytes_in_use": 0,
        "runs": 1,
    }
    assert local_project.greenloop("status", "--json").json["sessions"] == []
    assert local_project.greenloop("apply").status == 0
