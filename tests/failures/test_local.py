"""Failures in local mode: a stopped run, a torn write, and data of a newer format."""

import signal

import pytest

from orchestrator import Client
from orchestrator.core.errors import InputError
from orchestrator.store import keys
from tests.harness import SLUG_CODE, honest, processes_in, until
from workers.testing import finish, hang, once, write


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.delenv("GREENLOOP_REDIS_URL", raising=False)
    monkeypatch.setenv("GREENLOOP_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "sigkill"])
@pytest.mark.heavy
def test_a_run_that_is_stopped_leaves_no_process_and_the_next_goes_on_from_its_step(local_project, model, home, how):
    model.script(**honest(coder=[write("shop/slug.py", SLUG_CODE), once(hang(), finish())]))
    run = local_project.start("run")
    model.wait_for("coder", turn=1, timeout=90)
    assert len(processes_in(home)) >= 3
    run.send_signal(how)
    status = run.wait(30)
    if how == signal.SIGINT:
        assert (status, processes_in(home)) == (130, [])
    until(lambda: not processes_in(home))
    assert local_project.run().statuses == ["done"]
    assert [(request.agent, request.turn) for request in model.requests if request.answered] == [
        ("planner", 0),
        ("test-maker", 0),
        ("coder", 0),
        ("coder", 1),
        ("reviewer", 0),
    ]
    assert local_project.on_branch("shop/slug.py") == SLUG_CODE


TORN = b"*1\r\n$5\r\nMULTI\r\n*3\r\n$3\r\nSET\r\n$4\r\nkept\r\n$4\r\ntorn\r\n*3\r\n$3\r\nSET\r\n$4\r\nke"


@pytest.mark.parametrize("tail", [TORN, TORN + bytes(5000), bytes(5000)], ids=["cut", "cut-and-zeros", "zeros"])
def test_the_embedded_redis_opens_after_a_torn_last_write_with_all_that_it_acknowledged(home, tail):
    with Client() as client:
        assert client.store.redis.config_get("appendfsync") == {"appendfsync": "always"}
        client.store.redis.set("kept", b"whole\0")
    (log,) = home.glob("data/appendonlydir/*.incr.aof")
    with log.open("ab") as file:
        file.write(tail)
    with Client() as client:
        assert client.store.redis.get("kept") == b"whole\0"


def test_a_data_folder_of_a_newer_format_is_refused_untouched(local_project, home):
    def contents():
        return {file: (file.stat().st_mtime_ns, file.is_file() and file.read_bytes()) for file in home.rglob("*")}

    Client().close()
    (home / "data/format").write_text("99\n")
    before = contents()
    refused = local_project.greenloop("run")
    assert refused.status == 2
    assert refused.err == "This data has format 99, from a newer greenloop. Upgrade greenloop to open it.\n"
    assert contents() == before


def test_a_redis_of_a_newer_format_is_refused_untouched(own_fleet):
    own_fleet.redis.set(keys.FORMAT, 99)
    with pytest.raises(InputError, match="format 99, from a newer greenloop"):
        Client(own_fleet.url)
    assert [part.wait(60) for part in [own_fleet.start("orchestrator"), own_fleet.start("worker")]] == [2, 2]
    assert (own_fleet.redis.keys(), own_fleet.redis.get(keys.FORMAT)) == ([keys.FORMAT.encode()], b"99")


def test_the_format_is_raised_only_once_the_older_fleet_has_gone(own_fleet):
    own_fleet.redis.set(keys.FORMAT, 2)
    own_fleet.redis.zadd(keys.PRESENCE, {"coder": "+inf"})
    with pytest.raises(InputError, match="An older greenloop is at work"):
        Client(own_fleet.url)
    assert own_fleet.redis.get(keys.FORMAT) == b"2"
    own_fleet.redis.zadd(keys.PRESENCE, {"coder": 0})
    Client(own_fleet.url).close()
    assert own_fleet.redis.get(keys.FORMAT) == b"3"
