"""The time that it takes to read a long task list."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.rig import Figure, median_seconds, project_in
from tests.harness import LIST
from workers.testing import ScriptedModel


def _spec_kit(count: int) -> str:
    """Phases of ten tasks with ids, the last of which depends on another and has a line of details."""
    first = "\n## Phase {0}\n\n- [ ] T{0} Add `part{0}`\n"
    last = "- [ ] T{0} Join the parts (depends on T{1})\n  - Keep the order.\n"
    forms = [first, *["- [ ] T{0} [P] Add `part{0}` in src/part{0}.py\n"] * 8, last]
    return "".join(forms[n % 10].format(n + 1, n) for n in range(count))


def long_list(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    project = project_in(folder, model)

    def seconds(count: int) -> float:
        def read() -> None:
            assert len(project.greenloop("tasks", "--json").tasks) == count

        project.write({LIST: _spec_kit(count)})
        return median_seconds(read, 3)

    least, some, many = seconds(10), seconds(10_000), seconds(40_000)
    yield Figure("greenloop tasks, on 10,000 tasks", some, "s", under=2)
    yield Figure("Its time for each task at 40,000, over that at 10,000", (many - least) / (some - least) / 4, "x", 1.3)


BENCHMARKS = (long_list,)
