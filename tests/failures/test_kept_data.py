import tarfile

import pytest

from orchestrator.store.connection import FORMAT_VERSION
from tests.failures.keep_data import KEPT, TASKS, URL, finding
from tests.harness import any_task
from workers.testing import by_task, finish


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_the_data_folder_of_each_format_opens_and_its_sessions_finish(local_project, model, tmp_path, version):
    with tarfile.open(KEPT / f"format-{version}.tar.gz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path / "home")
    project, repository = local_project, tmp_path / "kept.git"
    project.git("clone", "-q", "--bare", str(tmp_path / "home/project.bundle"), str(repository))
    project.env |= finding(repository) | {"GREENLOOP_KEEP_DAYS": "100000"}
    model.script(**any_task() | {"coder": by_task({"flying": finish(), "": any_task()["coder"]})})
    tasks = [each for each in project.greenloop("status", "--all", "--json").json["sessions"] if each["run"]]
    assert [task["status"] for task in tasks] == ["done", "stuck", "waiting", "paused"]
    assert project.greenloop("retry", tasks[1]["id"]).status == 0
    assert project.greenloop("approve", tasks[2]["id"]).status == 0
    run = project.run(None, "--repo", URL)
    assert [(task["session"], task["status"]) for task in run.tasks] == [(task["id"], "done") for task in tasks]
    listed = project.git("-C", str(repository), "show", "greenloop/tasks:workflow/tasks.md")
    assert listed == "".join(f"- [x] {task}\n" for task in TASKS)
    in_flight = [(request.agent, request.turn) for request in model.requests if request.session == tasks[3]["id"]]
    assert in_flight == [("coder", 1), ("reviewer", 0)]
