"""Every part, under exactly the Redis rights that the docs ask for."""

import re

import pytest

from orchestrator.store import keys
from tests.fleet.producer import echo, outcome, producer, xadd
from tests.fleet.test_flower import ask, start, steps
from tests.harness import ROOT, Project, honest, until

pytestmark = pytest.mark.heavy


@pytest.fixture
def project(own_fleet, tmp_path):
    (line,) = re.findall(r"^ACL SETUSER greenloop .*", (ROOT / "docs/storage.md").read_text(), re.M)
    own_fleet.redis.execute_command(*line.split())
    env = {"GREENLOOP_REDIS_URL": f"unix://greenloop:PASSWORD@{own_fleet.socket}", "GREENLOOP_LEASE_SECONDS": "9"}
    project = Project(tmp_path / "project", own_fleet.env | env | {"GREENLOOP_API_TOKEN": "made-up"})
    yield project
    project.close()


def test_nothing_is_denied_under_the_documented_rights(own_fleet, project, model):
    model.script(**honest())
    redis, hooks = own_fleet.redis, {"GREENLOOP_WEBHOOKS": f"{model.url}/hook", "GREENLOOP_DAILY_USD": "9"}
    up, flower = start(project, "up", "--import", "tests.functions", **hooks)
    dashboard = up.stdout.readline().split()[-1]
    run = project.run()
    assert run.statuses == ["done"]
    assert outcome(redis, echo(reply_to="replies:a"))["status"] == "done"
    with producer(own_fleet.url) as celery:
        celery.send_task("greenloop.submit", kwargs=echo(reply_to="replies:a"), queue="greenloop.intake")
    until(lambda: redis.llen("replies:a") == 2)
    until(lambda: "git: move" in str(steps(flower)))
    assert "greenloop.coder" in ask(f"{flower}/api/workers?refresh=1")[1]
    assert ask(f"{flower}/broker")[0] == ask(f"{flower}/api/task/revoke/{next(iter(steps(flower)))}", "POST")[0] == 200
    id = run.json["session"]
    for path in ("/", "/metrics", "/v1/sessions", f"/v1/sessions/{id}"):
        assert ask(dashboard + path, login=None, Authorization="Bearer made-up")[0] == 200
    for command in (["status"], ["logs", id], ["report", id], ["proposals"], ["health", "coder", "--live"], ["doctor"]):
        assert project.greenloop(*command).status == 0, command
    project.start("orchestrator", GREENLOOP_KEEP_DAYS="0.000001")
    until(lambda: not redis.hexists(keys.SUMMARIES, id))
    assert redis.acl_log() == []


def test_a_reply_queue_beyond_those_rights_holds_up_no_job(own_fleet, project):
    project.start("orchestrator")
    for _ in range(2):
        xadd(own_fleet.redis, {"workflow": "unheard-of", "reply_to": "elsewhere"})
    until(lambda: own_fleet.redis.xlen(keys.REJECTED) == 2)
    assert not own_fleet.redis.exists("elsewhere")


def test_a_worker_that_may_not_use_celerys_keys_is_not_healthy(own_fleet, project):
    own_fleet.redis.execute_command("ACL", "SETUSER", "greenloop", "resetkeys", "~greenloop:*", "~greenloop.*")
    project.start("worker", "--agents", "git")
    until(lambda: sum(entry["count"] for entry in own_fleet.redis.acl_log()) > 12)
    assert project.greenloop("health", "git").status == 1
