"""Steps that let a test hold a worker at a known place."""

import os
import re
import signal
import sys
import time
from pathlib import Path


def gate(step):
    """Notes its worker's process in the file `starts`, and ends once the file `open` is there."""
    folder = Path(step.input["folder"])
    with (folder / "starts").open("a") as starts:
        starts.write(f"{os.getpid()}\n")
    while not (folder / "open").exists():
        time.sleep(0.01)
    (folder / f"ended-{os.getpid()}").touch()
    return "success", {"by": [*step.data.get("by", []), os.getpid()]}


def poison(step):
    """Kills its worker once a neighbour has started as often as it has, as far as the test cares."""
    folder = Path(step.input["folder"])
    with (folder / "kills").open("a") as kills:
        kills.write("x\n")
    while len(lines(folder / "starts")) < min(3, len(lines(folder / "kills"))):
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGKILL)


def hog(step):
    """Never lets another thread run."""
    Path(step.input["folder"], "hogging").touch()
    re.match(r"(a+)+$", "a" * 99 + "!")


def too_deep(step):
    nested = []
    for _ in range(220):
        nested = [nested]
    return "success", {"nested": nested}


def leave(step):
    sys.exit("No input.")


def garble(step):
    return "success", {"file": "\udcff"}


def leak(step):
    names = ("ANTHROPIC_API_KEY", "GREENLOOP_REDIS_URL", "GREENLOOP_API_TOKEN", "GREENLOOP_WEBHOOK_SECRET")
    raise RuntimeError(" ".join([*(os.environ[name] for name in names), "\udcff"]))


def lines(file):
    return file.read_text().split() if file.exists() else []
