"""The benchmarks' shared parts: a figure with its target, timers, and a project or a fleet to measure."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen

import psutil

from tests.harness import ROOT, Fleet, Project, clean_environment
from workers.testing import ScriptedModel

RUNNER = """import os, sys
cases = []
for file in os.listdir("tests"):
    names = {}
    exec(open(f"tests/{file}").read(), names)
    for name in (name for name in names if name.startswith("test_")):
        try:
            result = names[name]() or ""
        except Exception as error:
            result = f'<failure message="{type(error).__name__}"/>'
        cases.append(f'<testcase classname="tests.{file[:-3]}" name="{name}">{result}</testcase>')
open(sys.argv[1], "w").write("<testsuite>" + "".join(cases) + "</testsuite>")
"""


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    under: float | None = None
    at_least: float | None = None

    def __str__(self) -> str:
        line = f"{self.what:<72}{self.value:>9.2f} {self.unit:<6}"
        if self.under is not None:
            return f"{line} under {self.under:g}: {'met' if self.value < self.under else 'MISSED'}"
        if self.at_least is not None:
            return f"{line} at least {self.at_least:g}: {'met' if self.value >= self.at_least else 'MISSED'}"
        return line


def median_seconds(action: Callable[[], object], times: int = 5) -> float:
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        action()
        taken.append(time.perf_counter() - began)
    return statistics.median(taken)


def cpu_seconds(*processes: Popen[bytes]) -> float:
    return sum(sum(psutil.Process(each.pid).cpu_times()[:2]) for each in processes)


def project_in(folder: Path, model: ScriptedModel) -> Project:
    """A sample project that runs in local mode."""
    return Project(folder / "project", clean_environment(model, folder / "home"))


def with_quick_runner(project: Project) -> Project:
    """A test runner that starts in a few milliseconds, so that what is left of a task's time is greenloop's."""
    project.configure("[budget]\nusd = 100", command="python -S runner.py {report}")
    project.commit({"runner.py": RUNNER})
    return project


@contextmanager
def fleet_in(folder: Path, model: ScriptedModel, *redis_options: str) -> Iterator[Fleet]:
    fleet = Fleet(
        folder / "fleet", clean_environment(model, folder / "home") | {"PYTHONPATH": str(ROOT)}, redis_options
    )
    try:
        yield fleet
    finally:
        fleet.close()


def task_list(count: int, prefix: str = "n") -> str:
    return "".join(f"- [ ] Add {prefix}{n}\n" for n in range(count))
