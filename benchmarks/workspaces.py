"""How long a step waits for its workspace in a large repository."""

import itertools
import threading
from collections.abc import Iterator
from pathlib import Path

from benchmarks.rig import Figure, median_seconds, project_in
from orchestrator.core.settings import Settings, TestSettings
from workers.git.clone import Clone
from workers.testing import ScriptedModel
from workers.workspace.guard import guard_for
from workers.workspace.workspace import WorkspaceFactory

FILES = 20_000


def warm_workspace(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    project = project_in(folder, model)
    project.commit({f"{'shop' if n % 5 else 'tests'}/p{n // 100}/m{n}.py": f"N = {n}\n" for n in range(FILES)})
    base, clone = project.git("rev-parse", "HEAD").strip(), Clone(folder / "cache", str(project.root))
    clone.fetch(base)
    settings = Settings(tests=TestSettings(setup="mkdir .venv", paths=("tests/",)))
    factory = WorkspaceFactory(clone, base, settings, guard_for(("tests/",), (), ()), (), threading.Event())
    changes = itertools.cycle([clone.edit(base, {"shop/new.py": b"N = %d\n" % n}) for n in range(6)])

    def ready() -> None:
        with factory.workspace() as workspace:
            workspace.check_out(next(changes))
            workspace.set_up()
            workspace.run("touch litter", 60)

    ready()
    what = f"A warm workspace of {FILES:,} files takes a new tree and runs a command"
    yield Figure(what, median_seconds(ready), "s", under=0.5)


BENCHMARKS = (warm_workspace,)
