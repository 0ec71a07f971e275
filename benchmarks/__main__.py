"""Runs every benchmark, or those whose names are given."""

import sys
import tempfile
from pathlib import Path

from benchmarks import (
    context,
    dashboard,
    extremes,
    jobs,
    local_mode,
    scale,
    status,
    suite_runs,
    task_lists,
    voice,
    workspaces,
)
from workers.testing import ScriptedModel

for benchmark in (
    *local_mode.BENCHMARKS,
    *context.BENCHMARKS,
    *task_lists.BENCHMARKS,
    *scale.BENCHMARKS,
    *suite_runs.BENCHMARKS,
    *voice.BENCHMARKS,
    *workspaces.BENCHMARKS,
    *dashboard.BENCHMARKS,
    *extremes.BENCHMARKS,
    *status.BENCHMARKS,
    *jobs.BENCHMARKS,
):
    if sys.argv[1:] and benchmark.__name__ not in sys.argv[1:]:
        continue
    with tempfile.TemporaryDirectory(prefix="bench-") as folder, ScriptedModel() as model:
        for figure in benchmark(Path(folder), model):
            print(figure, flush=True)
