"""Writes this version's data folder, for every later version to open: python -m tests.failures.write_stored_format"""

import shutil
import socket
import tarfile
import tempfile
import zlib
from contextlib import closing, suppress
from pathlib import Path

from orchestrator.local.supervisor import Local
from orchestrator.store import keys
from orchestrator.store.connection import FORMAT_VERSION, connect
from orchestrator.store.environment import Environment
from tests.harness import LIST, ROOT, SANDBOX, Project, any_task, clean_environment, processes_in, until
from workers.testing import ScriptedModel, by_task, fail, hang, passed, write

KEPT = Path(__file__).with_name("kept")
URL = "file:///kept/project"
"""What the data calls its repository. Git is told where that is."""
TASKS = ("Add done", "Add stuck", "Add waiting", "Add flying")


def finding(repository):
    return {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": f"url.{repository}.insteadOf", "GIT_CONFIG_VALUE_0": URL}


def _work(folder, model):
    """Copies the data folder in mid-run, as a power cut would leave it."""
    scripts, flying = any_task(), [write("shop/flying.py", "def value():\n    return 'flying'\n"), hang()]
    reviewer = by_task({"done": passed(), "": fail("It has no docstring.")})
    model.script(**scripts | {"coder": by_task({"flying": flying, "": scripts["coder"]}), "reviewer": reviewer})
    env = clean_environment(model, folder / "home") | finding(folder / "project")
    with closing(Project(folder / "project", env)) as project:
        project.commit({LIST: "".join(f"- [ ] {task}\n" for task in TASKS)})
        project.start("run", "--repo", URL)
        run = model.wait_for("coder", turn=1, timeout=300).session.rpartition("-")[0]
        project.greenloop("reject", f"{run}-2")
        until(lambda: "(STUCK)" in project.on_branch())
        shutil.copytree(folder / "home/data/appendonlydir", folder / "copy/data/appendonlydir")
        project.git("bundle", "create", str(folder / "copy/project.bundle"), "--all")
    until(lambda: not processes_in(folder))


def _compact(home, private):
    """Drops the short-lived keys that name this machine, and with the rewrite of the log all trace of them."""
    with closing(Local(Environment(home=home))) as local, closing(connect(local.open_redis())) as store:
        redis = store.redis
        redis.delete(keys.PRESENCE, *redis.keys(keys.watcher("*")), *redis.keys("_kombu*"))
        redis.bgrewriteaof()
        until(lambda: not redis.info("persistence")["aof_rewrite_in_progress"])
        contents = [log.read_bytes() for log in home.glob("data/appendonlydir/*")]
        for blob in (blob for key in redis.keys(keys.blobs("*")) for blob in redis.hvals(key)):
            with suppress(zlib.error):
                contents.append(zlib.decompress(blob))
    # Each attempt names its worker's host. A name of the same length leaves the log sound.
    host = socket.gethostname().encode()
    for log in home.glob("data/appendonlydir/*.aof"):
        log.write_bytes(log.read_bytes().replace(b'@%s"' % host, b'@%s"' % (b"x" * len(host))))
    assert not [word for word in private if any(word.encode() in content for content in contents)]


def _anonymous(member):
    member.uname = member.gname = ""
    return member


def main():
    assert SANDBOX == "auto", "The kept settings must suit any machine, so unset TEST_SANDBOX."
    KEPT.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name, ScriptedModel() as model:
        folder, kept = Path(name), KEPT / f"format-{FORMAT_VERSION}.tar.gz"
        _work(folder, model)
        _compact(folder / "copy", [name, str(ROOT), f"{Path.home()}/", model.key])
        with tarfile.open(kept, "w:gz") as archive:
            for part in ("data/format", "data/appendonlydir", "project.bundle"):
                archive.add(folder / "copy" / part, part, filter=_anonymous)
    print(kept)


if __name__ == "__main__":
    main()
