"""The data of every released format opens, replays and finishes its sessions."""

import json
import tarfile

import pytest

from orchestrator import Client, InputError
from orchestrator.core.decide import replay
from orchestrator.core.endings import Verdict
from orchestrator.store import keys, sessions
from orchestrator.store.attempt import complete
from orchestrator.store.claims import Claims
from orchestrator.store.connection import FORMAT_VERSION, OLDEST_FORMAT
from tests.failures.rig import NOTE
from tests.failures.write_stored_format import KEPT, TASKS, URL, finding
from tests.harness import any_task, until
from workers.testing import by_task, finish


@pytest.mark.heavy
@pytest.mark.parametrize("version", range(OLDEST_FORMAT, FORMAT_VERSION + 1))
def test_the_data_folder_of_each_format_opens_and_its_sessions_finish(
    local_project, model, tmp_path, monkeypatch, version
):
    with tarfile.open(KEPT / f"format-{version}.tar.gz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path / "home")
    project, repository = local_project, tmp_path / "kept.git"
    project.git("clone", "-q", "--bare", str(tmp_path / "home/project.bundle"), str(repository))
    project.env |= finding(repository) | {"GREENLOOP_KEEP_DAYS": "100000"}
    model.script(**any_task() | {"coder": by_task({"flying": finish(), "": any_task()["coder"]})})
    tasks = [each for each in project.greenloop("status", "--all", "--json").json["sessions"] if each["run"]]
    assert [task["status"] for task in tasks] == ["done", "stuck", "waiting", "paused"]
    assert_histories_replay(project, monkeypatch)
    assert project.greenloop("retry", tasks[1]["id"]).status == 0
    assert project.greenloop("approve", tasks[2]["id"]).status == 0
    run = project.run(None, "--repo", URL)
    assert [(task["session"], task["status"]) for task in run.tasks] == [(task["id"], "done") for task in tasks]
    listed = project.git("-C", str(repository), "show", "greenloop/tasks:workflow/tasks.md")
    assert listed == "".join(f"- [x] {task}\n" for task in TASKS)
    in_flight = [(request.agent, request.turn) for request in model.requests if request.session == tasks[3]["id"]]
    assert in_flight == [("coder", 1), ("reviewer", 0)]
    assert_histories_replay(project, monkeypatch)


def assert_histories_replay(project, monkeypatch):
    monkeypatch.setenv("GREENLOOP_HOME", project.env["GREENLOOP_HOME"])
    monkeypatch.delenv("GREENLOOP_REDIS_URL", raising=False)
    with Client() as client:
        stored = sessions.load_many(client.store, [each["id"] for each in client.sessions()])
        assert len(stored) == len(TASKS) + 1
        for id, session in stored.items():
            assert replay(sessions.history(client.store, id)).model_dump(mode="json") == session.model_dump(mode="json")


def test_what_a_function_returned_under_format_2_reaches_later_steps(rig):
    rig.orchestrator()
    id = rig.submit(NOTE, "tests.functions:echo")
    (attempt,) = Claims(rig.store, 30).take({("clerk",): 1})
    complete(rig.store, [attempt.completion(Verdict(outcome="success", output={"marked": 1}))])
    until(lambda: rig.client.session(id).visit.step == "step-1")
    state = json.loads(rig.redis.hget(keys.session(id), "state"))
    state["data"] = state.pop("user_data")
    rig.redis.hset(keys.session(id), "state", json.dumps(state))
    assert replay(sessions.history(rig.store, id)) == sessions.load(rig.store, id)
    assert rig.client.report(id).tasks == []
    rig.clerk()
    assert rig.done(id).data["echo"]["data"] == {"marked": 1}


def test_a_format_that_was_never_released_is_refused_untouched(own_fleet):
    own_fleet.redis.set(keys.FORMAT, 1)
    with pytest.raises(InputError, match="format 1, which no release wrote"):
        Client(own_fleet.url)
    assert own_fleet.redis.get(keys.FORMAT) == b"1"
