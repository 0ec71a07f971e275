"""`greenloop clean` removes caches and old runs."""

import pytest

from tests.harness import honest


@pytest.mark.heavy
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
