"""Jobs from other services, by the stream and by Celery, and the results that they get back."""

import json
import re
import runpy
import threading

import jsonschema
import pytest
import redis
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import Client, InputError
from orchestrator.core.jobs import LARGEST_JOB, check_repo
from orchestrator.service.intake import admit
from orchestrator.store import intake, sessions
from orchestrator.store.connection import connect
from orchestrator.store.results import trim
from tests.fleet.producer import ECHO, echo, outcome, producer, result, results, slugify, xadd
from tests.harness import ROOT, any_task, honest, until
from workers.testing import by_task, finish

SCHEMAS = ROOT / "docs/schemas"


def conforms(document, name):
    jsonschema.validate(document, json.loads((SCHEMAS / name).read_text()))


def rejection(store, send):
    before = store.xlen("greenloop:rejected")
    send()
    until(lambda: store.xlen("greenloop:rejected") > before)
    ((_, fields),) = store.xrevrange("greenloop:rejected", count=1)
    return {name.decode(): value.decode() for name, value in fields.items()}


def test_the_published_schemas_are_those_of_the_code():
    written = runpy.run_path(str(SCHEMAS / "write.py"))["schemas"]()
    assert written == {file.name: file.read_text() for file in SCHEMAS.glob("*.json")}


@pytest.mark.heavy
def test_a_job_on_the_stream_lands_and_its_result_names_its_workflow_and_last_commit(fleet, project, model):
    planner = by_task({"both": finish(subtasks=["Add one", "Add two"]), "": finish()})
    model.script(**any_task() | {"planner": planner})
    job = slugify(project.root, input={"task": "Add both"}, reply_to="replies:both")
    conforms(job, "job.json")
    found = outcome(fleet.redis, job)
    branch = f"greenloop/{found['session']}"
    assert found == {
        "session": found["session"],
        "key": job["key"],
        "status": "done",
        "workflow": "tdd",
        "branch": branch,
        "commit": project.git("rev-parse", branch).strip(),
        "reason": None,
    }
    conforms(found, "result.json")
    assert len(project.landed()) == 2
    assert [json.loads(each) for each in fleet.redis.lpop("replies:both", 5)] == [found]


def test_a_job_builds_on_the_base_that_it_names(fleet, project, model):
    model.script(**honest())
    project.git("branch", "release")
    project.commit({"later": ""})
    found = outcome(fleet.redis, slugify(project.root, base="release"))
    assert project.git("rev-parse", f"{found['commit']}^") == project.git("rev-parse", "release")


@pytest.mark.parametrize("base", ["no-such-branch", "1234567890" * 4])
def test_a_base_that_cannot_be_fetched_is_refused_by_name(fleet, project, model, base):
    found = outcome(fleet.redis, slugify(f"file://{project.root}", base=base))
    assert (found["status"], model.requests) == ("failed", [])
    assert base in found["reason"]


@pytest.mark.parametrize(("protocol", "priority"), [(2, None), (1, None), (2, 3), (2, 7), (1, 9)])
def test_send_task_is_a_way_in_and_celery_can_read_the_reply(fleet, protocol, priority):
    job = echo(input={"only": "bad"}, reply_to="billing", reply_as="celery")
    with producer(fleet.url, task_protocol=protocol) as app:
        app.send_task("greenloop.submit", kwargs=job, queue="greenloop.intake", priority=priority)
        found = result(fleet.redis, job)
        with app.connection() as connection:
            message = connection.default_channel.basic_get("billing", no_ack=True)
    assert (found["status"], found["workflow"]) == ("stuck", "echo")
    assert (message.headers["task"], message.decode()[:2]) == ("greenloop.result", [[], found])


def test_one_key_is_one_session_whichever_way_it_comes(fleet, client):
    job = echo()
    xadd(fleet.redis, job)
    with producer(fleet.url) as app:
        app.send_task("greenloop.submit", kwargs=job, queue="greenloop.intake")
    id = client.submit(job)
    client.wait(id, 30)
    xadd(fleet.redis, job | {"reply_to": "replies:again"})
    assert json.loads(until(lambda: fleet.redis.rpop("replies:again")))["session"] == id
    until(lambda: not fleet.redis.llen("greenloop.intake") and not fleet.redis.xlen("greenloop:intake"))
    assert [each["id"] for each in client.sessions() if each["key"] == job["key"]] == [id]
    assert [each["session"] for each in results(fleet.redis, job["key"])] == [id]


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        (b"{", "not JSON"),
        (b"\xff\xfe", "not JSON"),
        (b'{"input": {"n": NaN}}', "not JSON"),
        (b'{"input": {"task": "\\ud800"}}', "not JSON"),
        (b"[" * 5000, "not JSON"),
        (b"[]", "is a JSON object"),
        (b'{"input": {"a": ' + b"[" * 150 + b"]" * 150 + b"}}", "nested more than"),
        ({"input": {"task": "x" * LARGEST_JOB}}, "larger than 256,000 bytes"),
        ({"input": {"task": "Add one"}}, "needs a repo"),
        ({"repo": "/srv/shop"}, "needs its task"),
        (slugify("/srv/shop", settings={"sandbox": {"backend": "none"}}), 'no setting "settings"'),
        (slugify("/srv/shop", workflow=str(ROOT / "orchestrator/workflows/tdd.toml")), "There is no workflow"),
        (slugify("/srv/shop", workflow="run"), "There is no workflow"),
        (slugify("/srv/shop", base="--all"), "base"),
        (slugify("--upload-pack=true"), "repo must be"),
        (echo(workflow="tdd"), "not both"),
        (echo(workflow_toml="name ="), "not valid TOML"),
        (echo(workflow_toml=ECHO + 'agent = "intake"'), "intake"),
        (echo(workflow_toml=ECHO + 'agent = "git"'), "git"),
        *((echo(reply_to=name), "reply_to") for name in ("greenloop.coder", "greenloop:events", "_kombu.binding.x")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_job_is_rejected_with_its_reason(fleet, job, reason):
    sent = []
    found = rejection(fleet.redis, lambda: sent.append(xadd(fleet.redis, job)))
    assert reason in found["reason"]
    assert [found["entry"]] == sent
    assert len(found["job"]) <= intake.QUOTED_BYTES
    assert not fleet.redis.xlen("greenloop:intake")


def test_bad_messages_in_the_celery_queue_are_rejected_and_the_next_job_runs(fleet):
    for message in (b"\x00", b"{}", b'{"content-type": "application/json", "headers": 5}'):
        found = rejection(fleet.redis, lambda m=message: fleet.redis.lpush("greenloop.intake", m))
        assert "not JSON" in found["reason"] or "not one that Celery" in found["reason"]
    with producer(fleet.url) as app:
        for options, reason in [
            ({"name": "greenloop.step"}, "Send a job as in"),
            ({"args": [1]}, "Send a job as in"),
            ({"serializer": "pickle"}, "JSON serializer"),
            ({"compression": "zlib"}, "no compression"),
            ({"countdown": 60}, "no eta"),
        ]:
            call = {"name": "greenloop.submit", "kwargs": echo(), "queue": "greenloop.intake"} | options
            assert reason in rejection(fleet.redis, lambda call=call: app.send_task(**call))["reason"]
    assert "must be a list" in rejection(fleet.redis, lambda: fleet.redis.xadd("greenloop.intake", {"a": 1}))["reason"]
    assert fleet.redis.delete("greenloop:misplaced")
    assert outcome(fleet.redis, echo())["status"] == "done"


def test_a_rejection_quotes_the_job_and_not_its_password(fleet):
    job = slugify("https://me:made-up@git.test/shop")
    with producer(fleet.url) as app:
        for send in (
            lambda: fleet.redis.xadd("greenloop:intake", {"from": "billing", "job": json.dumps(job)}),
            lambda: app.send_task("greenloop.submit", kwargs=job, queue="greenloop.intake"),
        ):
            quoted = json.loads(rejection(fleet.redis, send)["job"])
            assert quoted == job | {"repo": "https://me:[redacted]@git.test/shop"}


def test_a_job_cannot_leave_the_dollar_caps_by_naming_a_model_with_no_price(fleet, project, model):
    own = 'name = "own"\nextends = "tdd"\nsteps.planner.model = "unheard-of"'
    found = outcome(fleet.redis, slugify(project.root, workflow_toml=own))
    assert (found["status"], model.requests) == ("failed", [])
    assert "no known price" in found["reason"]


def test_a_rejection_goes_to_the_reply_queue_too(fleet):
    xadd(fleet.redis, {"key": "k", "reply_to": "replies:bad", "inptu": {}})
    found = json.loads(until(lambda: fleet.redis.rpop("replies:bad")))
    assert (found["status"], found["key"], found["session"]) == ("rejected", "k", None)
    assert 'Did you mean "input"?' in found["reason"]
    conforms(found, "result.json")


def test_a_reply_queue_that_is_no_list_is_left_alone(fleet):
    fleet.redis.set("taken", "theirs")
    assert outcome(fleet.redis, echo(reply_to="taken"))["status"] == "done"
    assert fleet.redis.getdel("taken") == b"theirs"


def test_a_job_with_no_key_starts_once_though_readers_die_or_race(own_fleet):
    store = connect(own_fleet.url)
    with producer(own_fleet.url) as app:
        for n in range(20):
            app.send_task("greenloop.submit", kwargs=echo(key=None, input={"n": n}), queue="greenloop.intake")
    xadd(own_fleet.redis, b"{")
    assert len(intake.read(store, 1)) == 21
    own_fleet.server.kill()
    own_fleet.server.wait()
    own_fleet.start_redis()
    store = connect(own_fleet.url)
    arrivals = intake.read(store, 1)
    racers = [threading.Thread(target=admit, args=(store, arrivals)) for _ in range(3)]
    [racer.start() for racer in racers]
    [racer.join() for racer in racers]
    started = sessions.load_many(store, [each["id"] for each in sessions.summaries(store)])
    assert sorted(session.spec.input["n"] for session in started.values()) == list(range(20))
    assert (store.redis.xlen("greenloop:intake"), store.redis.xlen("greenloop:rejected")) == (0, 1)


def test_jobs_that_share_a_key_and_a_batch_start_one_session(own_fleet):
    store = connect(own_fleet.url)
    for n, key in enumerate("abab"):
        xadd(own_fleet.redis, echo(key=key, input={"n": n}))
    admit(store, intake.read(store, 1))
    started = sessions.load_many(store, [each["id"] for each in sessions.summaries(store)])
    assert sorted(session.spec.input["n"] for session in started.values()) == [0, 1]
    assert (store.redis.xlen("greenloop:intake"), store.redis.xlen("greenloop:rejected")) == (0, 0)


def test_the_documented_redis_user_can_submit_and_hear_back_and_no_more(fleet):
    rule = re.search(r"^ACL SETUSER .*", (ROOT / "docs/jobs.md").read_text(), re.M)[0]
    fleet.redis.execute_command(*rule.split())
    url, first, second = fleet.url.replace("//", "//producer:PASSWORD@"), echo(), echo(reply_to="replies:acl")
    with redis.Redis.from_url(url, protocol=2) as limited, producer(url) as app:
        app.send_task("greenloop.submit", kwargs=second, queue="greenloop.intake", priority=3)
        assert outcome(limited, first)["status"] == result(limited, second)["status"] == "done"
        assert json.loads(limited.rpop("replies:acl"))["key"] == second["key"]
        for command in ("LPUSH greenloop.coder x", "XADD greenloop:results * result x", "HGETALL greenloop:summaries"):
            with pytest.raises(redis.exceptions.NoPermissionError):
                limited.execute_command(*command.split())


@pytest.mark.parametrize("stream", ["greenloop:results", "greenloop:rejected"])
def test_old_entries_are_trimmed_but_never_one_that_a_group_has_not_finished_with(own_fleet, stream):
    store, theirs = connect(own_fleet.url), own_fleet.redis
    for n, id in enumerate(["1-0", "2-0", "3-0", "4-0", "*"], 1):
        theirs.xadd(stream, {"n": n}, id)

    def left():
        trim(store, 3600)
        return [int(fields[b"n"]) for _, fields in theirs.xrange(stream)]

    theirs.xgroup_create(stream, "quick", "$")
    theirs.xgroup_create(stream, "slow", "1-0")
    assert left() == [2, 3, 4, 5]
    theirs.xreadgroup("slow", "reader", {stream: ">"}, 2)
    theirs.xack(stream, "slow", "3-0")
    assert left() == [2, 3, 4, 5]
    theirs.xack(stream, "slow", "2-0")
    assert left() == [4, 5]
    theirs.xgroup_destroy(stream, "slow")
    assert left() == [5]


def test_the_client_refuses_what_intake_would(fleet):
    with Client(fleet.url) as client, pytest.raises(InputError, match="reply_to"):
        client.submit(echo(reply_to="greenloop:results"))


@pytest.mark.parametrize(
    "repo",
    ["-c", "ext::true", "shop", "ssh://-oOption=1/x", "ssh://me@-oOption=1/x", "me@host:-x", "me@host::x", "/a\nb"],
)
def test_a_repo_can_be_no_option_and_no_remote_helper(repo):
    with pytest.raises(InputError):
        check_repo(repo)


@given(st.binary() | st.recursive(st.none() | st.text(), lambda inner: st.lists(inner, max_size=3)).map(json.dumps))
def test_any_body_in_a_celery_message_is_refused_in_words(body):
    text = body if isinstance(body, str) else body.decode("latin-1")
    message = {"content-type": "application/json", "headers": {"task": "other"}, "properties": {}, "body": text}
    with pytest.raises(InputError):
        intake.Arrival("1-1", {b"celery": json.dumps(message).encode()}).document()


def test_status_puts_each_task_under_its_own_job(fleet, project, model, client):
    model.script(planner=finish(kind="person"))
    ids = client.submit_many(slugify(project.root) for _ in range(2))
    client.wait_many(ids, 90)
    rows = [row.split()[0] for row in project.greenloop("status").out.splitlines()[1:] if row[0] != " "]
    assert [rows[rows.index(id) + 1] for id in ids] == [f"{id}-1" for id in ids]
