"""The fixture that gives a test a fleet of its own to break."""

import pytest

from tests.failures.rig import Rig


@pytest.fixture
def rig(own_fleet, tmp_path):
    rig = Rig(own_fleet, tmp_path)
    yield rig
    rig.client.close()
