import shutil
import subprocess
import threading

import pytest

from orchestrator.store import sessions
from orchestrator.store.records import digest
from tests.harness import GREENLOOP, SLUG_CODE, any_task, honest, writes
from workers.testing import hang


def test_a_corrupt_clone_and_stale_locks_are_mended_and_cost_no_attempt(fleet, client, project, model):
    reply = threading.Event()
    model.script(**honest(coder=hang(reply, writes({"shop/slug.py": SLUG_CODE}))))
    run = project.start("run", "--json")
    model.wait_for("coder", timeout=90)
    cache = fleet.folder / "home/cache" / digest(str(project.root).encode())[:16]
    for stored in cache.glob("clone.git/objects/*/*"):
        stored.chmod(0o600)
        stored.write_bytes(b"rot")
    for index in cache.glob("*/*/index"):
        index.write_bytes(b"rot")
        index.with_suffix(".lock").touch()
    reply.set()
    task = project.finish(run).only_task
    assert task["status"] == "done"
    assert any(event.ending.kind == "fault" for event in sessions.history(client.store, task["session"])[1:])
    assert (client.session(task["session"]).counters, len(model.requests)) == ({}, 4)
    model.script(**any_task())
    project.commit({"README": "New.\n"})
    (cache / "clone.git/refs/fetched" / f"{project.git('rev-parse', 'HEAD').strip()}.lock").touch()
    assert project.run("- [ ] Add slugify\n").status == 0


def test_a_disk_that_fills_during_a_test_run_is_said_so_and_is_no_verdict(rig, model):
    cache = rig.folder / "home/cache"
    cache.mkdir(parents=True)
    small_disk = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", "--size", "24000000", "--tmpfs", str(cache)]
    if not shutil.which("bwrap") or subprocess.run([*small_disk, "true"], capture_output=True).returncode:
        pytest.skip("A small disk is made with bubblewrap.")
    filler = "def test_slugify():\n    open('big', 'wb').write(bytes(30_000_000))\n"
    model.script(**honest(test_maker=writes({"tests/test_slug.py": filler})))
    rig.orchestrator()
    rig.fleet._spawn([*small_disk, GREENLOOP, "worker"], {})
    run = rig.project().run()
    assert run.status == 2
    assert f"The disk that holds {cache} is full." in run.err
    task = rig.client.session(run.only_task["session"])
    assert (task.visit.step, task.counters, model.steps_of("coder")) == ("red", {}, 0)
