"""Full disks, damaged clones and stale locks."""

import os
import shutil
import subprocess
import threading

import pytest

from orchestrator.store import keys, sessions
from orchestrator.store.records import digest
from tests.harness import GREENLOOP, SLUG_CODE, Project, any_task, honest, writes
from workers.git.clone import Clone
from workers.git.git import Git
from workers.testing import hang
from workers.workspace.slot import free_slot

FILLER = "def test_slugify():\n    open('big', 'wb').write(bytes(30_000_000))\n"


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


def small_disk(folder):
    folder.mkdir(parents=True)
    command = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", "--size", "24000000", "--tmpfs", str(folder)]
    if not shutil.which("bwrap") or subprocess.run([*command, "true"], capture_output=True).returncode:
        pytest.skip("A small disk is made with bubblewrap.")
    return command


def start_on_a_small_disk(rig):
    cache = rig.folder / "home/cache"
    rig.orchestrator()
    rig.fleet._spawn([*small_disk(cache), GREENLOOP, "worker"], {})
    return cache


def test_a_disk_that_fills_during_a_test_run_is_said_so_and_is_no_verdict(rig, model):
    model.script(**honest(test_maker=writes({"tests/test_slug.py": FILLER})))
    cache = start_on_a_small_disk(rig)
    run = rig.project().run()
    assert run.status == 2
    assert f"The disk that holds {cache} is full." in run.err
    task = rig.client.session(run.only_task["session"])
    assert (task.visit.step, task.counters, model.steps_of("coder")) == ("red", {}, 0)


def test_a_baseline_taken_on_a_full_disk_is_not_kept(rig):
    start_on_a_small_disk(rig)
    project = rig.project()
    project.commit({"tests/test_big.py": FILLER})
    run = project.run()
    assert (run.status, "is full." in run.err, rig.redis.keys(keys.baseline("*"))) == (2, True, [])


def test_a_workspace_outlives_the_clone_that_it_was_made_from(tmp_path):
    project = Project(tmp_path / "project", dict(os.environ))
    clone = Clone(tmp_path / "cache", str(project.root))
    for text in ("Old", "New"):
        clone.fetch(base := project.git("rev-parse", "HEAD").strip())
        with free_slot(clone, "whole") as slot:
            slot.reset(tree := clone.edit(base, {"README": text.encode()}), trust_seals=True)
            slot.give_repository(tree, base)
        shutil.rmtree(clone.git.directory)
        assert Git(slot.throwaway).text("show", "HEAD:README") == text


@pytest.mark.heavy
def test_a_full_disk_under_the_embedded_redis_is_said_so_and_the_run_goes_on_once_there_is_room(
    local_project, model, tmp_path
):
    data, reply = tmp_path / "home/data", threading.Event()
    model.script(**honest(planner=hang(reply)))
    script = f"""
        (read asked; cat /dev/zero > {data}/filler; echo full) <&3 &
        greenloop run >/dev/null; echo $?
        rm {data}/filler; greenloop run >/dev/null; echo $?
    """
    command = [*small_disk(data), "sh", "-c", f"exec 3<&0 </dev/null; {script}"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    shell = subprocess.Popen(command, cwd=local_project.root, env=local_project.env, text=True, **pipes)
    local_project.started.append(shell)
    model.wait_for("planner", timeout=90)
    print(file=shell.stdin, flush=True)
    assert shell.stdout.readline() == "full\n"
    reply.set()
    out, err = shell.communicate(timeout=120)
    assert out.split() == ["2", "0"], err
    assert f"The disk that holds {data} is full. Make room, and go on." in err
    assert len(local_project.landed()) == 1
