"""Runs the engine of `greenloop up`, on the embedded Redis or on a fleet's."""

import os
import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from orchestrator.local.assignment import recover
from orchestrator.local.processes import Service
from orchestrator.local.supervisor import GREENLOOP, Local
from orchestrator.store.connection import Store
from orchestrator.store.environment import Environment


def host_local_engine(local: Local, store: Store, environment: Environment) -> AbstractContextManager[Service]:
    """Runs an orchestrator and a worker on the embedded Redis, which local commands can share."""
    return local.hosting(store.url, lambda: recover(store, environment))


@contextmanager
def host_fleet_engine(modules: Sequence[str]) -> Iterator[Service]:
    """Runs an orchestrator and a worker on the Redis that GREENLOOP_REDIS_URL names."""
    imports = [part for module in modules for part in ("--import", module)]
    with tempfile.TemporaryDirectory(prefix="greenloop-up-") as folder:
        engine = Service(Path(folder), "engine")
        # They start in that folder, where a relative path would mean something else.
        env = os.environ | {
            name: os.pathsep.join(str(Path(each).expanduser().resolve()) for each in value.split(os.pathsep))
            for name in ("GREENLOOP_HOME", "PYTHONPATH")
            if (value := os.environ.get(name))
        }
        with engine.joining():
            engine.start([[*GREENLOOP, "worker", *imports], [*GREENLOOP, "orchestrator"]], env, signal.SIGINT, grace=2)
        try:
            yield engine
        finally:
            engine.leave()
