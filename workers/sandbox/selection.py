"""Finds a back end that works on this machine, by running it."""

import sys
from functools import cache
from pathlib import Path
from typing import Literal

from orchestrator.core.errors import InputError
from workers.sandbox.backend import Sandbox
from workers.sandbox.bubblewrap import Bubblewrap
from workers.sandbox.policy import Policy
from workers.sandbox.scratch import remove_abandoned
from workers.sandbox.srt import Srt
from workers.sandbox.unconfined import Unconfined

TURN_OFF = 'run without a sandbox by setting [sandbox] backend = "none" in greenloop.toml.'
CURES = {
    "bubblewrap": "install bubblewrap (as in: apt install bubblewrap) and allow it user namespaces",
    "landlock": "use Linux 6.2 or later with Landlock enabled",
    "srt": "install srt and ripgrep (as in: npm install -g @anthropic-ai/sandbox-runtime), and on Linux socat",
}


@cache
def choose(backend: Literal["auto", "bubblewrap", "landlock", "srt", "none"]) -> Sandbox:
    """The named back end, or for "auto" the best that works. Never "none" unless it is named."""
    remove_abandoned()
    if backend == "none":
        return Unconfined()
    candidates: list[Sandbox] = [Srt()]
    if backend != "srt" and sys.platform == "linux":
        # py-landlock is installed on Linux only.
        from workers.sandbox.landlock import Landlock

        candidates = [sandbox for sandbox in (Bubblewrap(), Landlock()) if backend in ("auto", sandbox.name)]
    elif backend not in ("auto", "srt"):
        raise InputError(f'{backend} is for Linux. Set [sandbox] backend = "auto" in greenloop.toml.')
    faults = []
    for sandbox in candidates:
        fault = _probe(sandbox)
        if fault is None:
            return sandbox
        faults.append(f"{sandbox.name}: {fault}")
    cures = ", or ".join(CURES[sandbox.name] for sandbox in candidates)
    raise InputError(f"No sandbox works here ({'; '.join(faults)}). To get one, {cures}. Or {TURN_OFF}")


def _probe(sandbox: Sandbox) -> str | None:
    try:
        finished = sandbox.run("true", Policy(cwd=Path("/"), write=(), timeout=30))
    except (InputError, OSError) as error:
        return str(error)
    if finished.status == 0:
        return None
    return finished.output.strip().rpartition("\n")[2] or f"exit status {finished.status}"
