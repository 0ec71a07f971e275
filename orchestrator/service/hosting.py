"""An orchestrator and a worker that last as long as `greenloop up` does, however it ends."""

import os
import signal
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from orchestrator.service.assignment import recover
from orchestrator.service.local import GREENLOOP, Local
from orchestrator.service.processes import Service
from orchestrator.store.connection import Store
from orchestrator.store.environment import Environment


@contextmanager
def find_redis(environment: Environment, modules: Sequence[str] = ()) -> Iterator[tuple[str, Local | None]]:
    """The fleet's URL or, with none set, that of the embedded Redis, which runs until the block ends."""
    if environment.redis_url:
        yield environment.redis_url, None
        return
    local = Local(environment, modules)
    try:
        yield local.open_redis(), local
    finally:
        local.close()


def host_local_engine(local: Local, store: Store, environment: Environment) -> AbstractContextManager[Service]:
    return local.hosting(store.url, lambda: recover(store, environment))


@contextmanager
def host_fleet_engine(modules: Sequence[str]) -> Iterator[Service]:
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
