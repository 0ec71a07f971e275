"""The fixtures: a scripted model, a shared fleet, and a project on that or in local mode."""

import signal
from contextlib import suppress

import pytest
from hypothesis import settings

from orchestrator import Client, Refused
from orchestrator.store import keys
from tests.harness import ROOT, Fleet, Project, clean_environment, processes_in, until
from workers.testing import ScriptedModel

OPEN_TO_ALL = {"GREENLOOP_ALLOWED_REPOS": "*", "GREENLOOP_ALLOWED_READS": "/", "GREENLOOP_ALLOW_NO_SANDBOX": "1"}
LONGEST = ("test_against_the_oracle", "test_installed", "test_contract", "test_toolchains", "test_own_command")

# A shell starts a background job with SIGINT ignored, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Puts the files with the longest tests first, so that no process is left to run one of them alone at the end."""
    items.sort(key=lambda item: not (item.path.stem in LONGEST and item.get_closest_marker("heavy")))


@pytest.fixture(scope="session")
def _model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def model(_model):
    yield _model
    _model.reset()


@pytest.fixture(scope="session")
def _fleet(_model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fleet")
    fleet = Fleet(folder, clean_environment(_model, folder / "home"))
    fleet.start("orchestrator")
    fleet.start("worker", "--import", "tests.functions", PYTHONPATH=str(ROOT), **OPEN_TO_ALL)
    yield fleet
    fleet.close()


@pytest.fixture
def fleet(_fleet, model):
    """One orchestrator and one worker that tests share, as starting them takes two seconds."""
    yield _fleet
    with Client(_fleet.url) as client:
        for session in client.sessions():
            if session["run"] is None and session["status"] in ("running", "waiting", "paused", "failed"):
                with suppress(Refused):
                    client.cancel(session["id"])
        # A task that had yet to hear of it would send its next request to the next test's model.
        until(
            lambda: (
                all(each["status"] != "running" for each in client.sessions())
                and not client.store.redis.exists(keys.LEASES)
            )
        )
    for key in _fleet.redis.keys("greenloop:backoff:*"):
        _fleet.redis.delete(key)


@pytest.fixture
def client(fleet):
    with Client(fleet.url) as client:
        yield client


@pytest.fixture
def project(fleet, tmp_path, request):
    project = Project(tmp_path / "project", dict(fleet.env), canary="canary" in request.keywords)
    yield project
    project.close()


@pytest.fixture
def local_project(model, tmp_path, request):
    """A project in local mode. The test fails if greenloop leaves a process behind."""
    project = Project(tmp_path / "project", clean_environment(model, tmp_path / "home"), "canary" in request.keywords)
    yield project
    project.close()
    until(lambda: not processes_in(tmp_path), timeout=30)


@pytest.fixture
def own_fleet(model, tmp_path):
    """A Redis that keeps what it acknowledged, with short leases and no processes yet, for a test to break."""
    env = clean_environment(model, tmp_path / "home") | {"GREENLOOP_LEASE_SECONDS": "1.5", "PYTHONPATH": str(ROOT)}
    fleet = Fleet(tmp_path / "fleet", env, ["--appendonly", "yes", "--appendfsync", "always"])
    yield fleet
    fleet.close()
