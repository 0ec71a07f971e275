"""The fixtures that start `greenloop serve`."""

import pytest

from tests.harness import Fleet, clean_environment
from tests.web.server import Server


@pytest.fixture(scope="session")
def _server(_fleet):
    with Server(_fleet.env, _fleet.folder) as server:
        yield server


@pytest.fixture
def server(_server, fleet):
    """`greenloop serve` on the shared fleet."""
    return _server


@pytest.fixture
def bare(model, tmp_path):
    """A Redis and nothing else, which is enough for workflows of gates."""
    fleet = Fleet(tmp_path / "fleet", clean_environment(model, tmp_path / "home"))
    yield fleet
    fleet.close()
