"""In local mode, a baseline that was taken with one toolchain is not used for another."""

import os

import pytest

from workers.testing import error


@pytest.mark.heavy
def test_the_baseline_under_one_path_does_not_stand_for_another(local_project, model, tmp_path):
    local_project.configure(checks=["linter"])
    model.script(planner=error(401))
    for status in (0, 1):
        (tool := tmp_path / str(status) / "linter").parent.mkdir()
        tool.write_text(f"#!/bin/sh\nexit {status}\n")
        tool.chmod(0o755)
        run = local_project.run(PATH=f"{local_project.env['PATH']}{os.pathsep}{tool.parent}")
        local_project.greenloop("cancel", run.json["session"])
    assert ("fails before any change" in run.err, len(model.requests)) == (True, 1)
