"""Finds each peer's best concurrency, runs greenloop and the peers in turn, and prints medians and ratios.

The last line is JSON."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from uv import find_uv_bin

from benchmarks.engine import growth
from benchmarks.engine.chart import chart
from benchmarks.engine.workload import CORES, SESSIONS, STEPS
from benchmarks.rig import Figure
from orchestrator.local.supervisor import find_server
from tests.harness import ROOT

PLACE = ROOT / ".bench"
PACKAGES = ("langgraph", "langgraph-checkpoint-sqlite", "dbos", "celery[redis]", "hiredis", "temporalio", "psutil")
VERSIONED = ("langgraph", "dbos", "celery", "temporalio")
OURS, CHAIN = "greenloop", "Celery chain"
ENGINES = {
    OURS: ("with_greenloop", "alone", None),
    "LangGraph, one database": ("with_langgraph", "one_database", None),
    "LangGraph, a database for each process": ("with_langgraph", "a_database_each", None),
    "DBOS": ("with_dbos", "on_postgres", "postgres"),
    CHAIN: ("with_celery", "as_a_chain", None),
    "Temporal, development server": ("with_temporal", "on_the_development_server", "temporal"),
    "greenloop with Flower": ("with_greenloop", "with_flower", None),
}
FSYNCS = {"each": "each step", "second": "relaxed"}
Concurrency = tuple[int, int]
"""Processes, and threads in each."""
CANDIDATES: dict[str, tuple[Concurrency, ...]] = {
    "with_langgraph": ((CORES, 1), (CORES, 4), (2 * CORES, 1), (4 * CORES, 1)),
    "with_dbos": ((CORES, 1), (CORES, 2), (CORES, 8), (2 * CORES, 1), (2 * CORES, 4)),
    "with_celery": ((CORES, 1), (CORES, 8), (2 * CORES, 1), (4 * CORES, 1)),
    "with_temporal": ((1, 16), (1, SESSIONS)),
}
Results = dict[tuple[str, str], dict[str, float]]


def install() -> None:
    if not (PLACE / "peers/ready").exists():
        subprocess.run(
            [find_uv_bin(), "venv", "-q", "--clear", "--python", sys.executable, PLACE / "peers"], check=True
        )
        pip = [find_uv_bin(), "pip", "install", "-q", "--compile-bytecode", "--python", PLACE / "peers/bin/python"]
        subprocess.run([*pip, *PACKAGES], check=True)
        (PLACE / "peers/ready").touch()
    if not (PLACE / "servers").exists() and shutil.which("micromamba"):
        create = ["micromamba", "create", "-qy", "-p", PLACE / "servers", "-c", "conda-forge"]
        subprocess.run([*create, "postgresql", "temporalio-cli"], check=False)
    folders = [PLACE / "servers/bin", os.environ["PATH"], *Path("/usr/lib/postgresql").glob("*/bin")]
    os.environ.update(PATH=os.pathsep.join(map(str, folders)), BENCH_REDIS=find_server())


def contend(name: str, fsync: str, workload: str, concurrency: Concurrency) -> dict[str, float]:
    module, function, _ = ENGINES[name]
    python = sys.executable if name.startswith(OURS) else PLACE / "peers/bin/python"
    with tempfile.TemporaryDirectory() as folder:
        command = [python, "-m", "benchmarks.engine.contender", module, function, folder, fsync, workload]
        command += map(str, concurrency)
        return json.loads(subprocess.check_output(command, cwd=ROOT, timeout=300).splitlines()[-1])


def sweep(peers: list[str]) -> dict[tuple[str, str], Concurrency]:
    """Each peer's fastest concurrency, under each setting of fsync. It prints what it tries."""
    best = {}
    for name in peers:
        for fsync, how_often in FSYNCS.items():
            rates = {each: contend(name, fsync, "probe", each)["steps_s"] for each in CANDIDATES[ENGINES[name][0]]}
            best[name, fsync] = max(rates, key=rates.__getitem__)
            tried = "; ".join(f"{processes} x {threads}: {rate:,.0f}" for (processes, threads), rate in rates.items())
            print(f"{name}, fsync {how_often}, steps a second by processes x threads: {tried}", flush=True)
    return best


def race(names: list[str], rounds: int, best: dict[tuple[str, str], Concurrency], waits: bool) -> Results:
    """Measures each engine, and returns the medians. Temporal is much the slowest, so it runs one round only."""
    taken: defaultdict[tuple[str, str], defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for round in range(rounds):
        for fsync, sleep in (("each", False), ("second", False), *[("each", True)] * waits):
            first = round * len(names) // rounds
            for name in names[first:] + names[:first]:
                if not (round and "Temporal" in name) and not (sleep and ("Flower" in name or "each process" in name)):
                    concurrency = (1, SESSIONS) if sleep else best.get((name, fsync), (CORES, 1))
                    for figure, value in contend(name, fsync, "waiting" if sleep else "busy", concurrency).items():
                        taken[name, fsync][figure].append(value)
                    print(".", end="", file=sys.stderr, flush=True)
    print(file=sys.stderr)
    return {key: {figure: statistics.median(values) for figure, values in each.items()} for key, each in taken.items()}


def table(results: Results) -> Iterator[str]:
    yield "| Engine | fsync | Steps a second | CPU a step, ms | Hand-off p50, p99, ms | 500 waiting sessions |"
    yield "|---|---|---|---|---|---|"
    for (name, fsync), r in results.items():
        waiting = f"{r['waiting_s']:.1f} s, {r['waiting_mib']:.0f} MiB" if "waiting_s" in r else ""
        hand_off = f"{r['p50_ms']:.2f}, {r['p99_ms']:.2f}"
        yield f"| {name} | {FSYNCS[fsync]} | {r['steps_s']:,.0f} | {r['cpu_ms']:.2f} | {hand_off} | {waiting} |"


def targets(results: Results, peers: list[str]) -> Iterator[Figure]:
    for fsync in FSYNCS:
        ours, fastest = results[OURS, fsync], max(results[peer, fsync]["steps_s"] for peer in peers)
        where = "fsync on each step" if fsync == "each" else "relaxed fsync"
        yield Figure(f"Steps a second over the fastest peer's, {where}", ours["steps_s"] / fastest, "times", at_least=2)
        for cut in ("p50", "p99"):
            ratio = ours[f"{cut}_ms"] / results[CHAIN, fsync][f"{cut}_ms"]
            yield Figure(f"Hand-off {cut} over the Celery chain's, {where}", ratio, "times", under=1)
    if not (waited := results[OURS, "each"].get("waiting_s")):
        return
    yield Figure("500 waiting sessions over the ideal time", waited / STEPS, "times", under=1.1)
    soonest = min(results[peer, "each"].get("waiting_s", float("inf")) for peer in peers)
    yield Figure("500 waiting sessions over the soonest peer", waited / soonest, "times", under=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="where to write an SVG of the steps a second")
    parser.add_argument("--throughput", action="store_true", help="leave out waiting sessions, Flower and growth")
    options = parser.parse_args()
    install()
    present = [name for name, (*_, server) in ENGINES.items() if server is None or shutil.which(server)]
    for absent in ENGINES.keys() - present:
        missing = f"`{ENGINES[absent][2]}` is not installed, and micromamba did not bring it."
        if "Temporal" not in absent:
            sys.exit(f"{absent} must take part, but {missing}")
        print(f"{absent} is left out: {missing}")
    frozen = subprocess.check_output([find_uv_bin(), "pip", "freeze", "-q", "--python", PLACE / "peers/bin/python"])
    print(*(pin for pin in frozen.decode().split() if pin.partition("==")[0] in VERSIONED))
    others = [name for name in present if not name.startswith(OURS)]
    present = [name for name in present if not (options.throughput and "Flower" in name)]
    measured = race(present, options.rounds, sweep(others), waits=not options.throughput)
    print(*table(measured), "", *targets(measured, others), sep="\n", flush=True)
    rates = {name: round(measured[name, "each"]["steps_s"]) for name in present}
    if options.chart:
        options.chart.write_text(chart(rates))
    for figure in () if options.throughput else growth.figures():
        print(figure, flush=True)
    print(json.dumps({"greenloop": rates[OURS], "peers": {name: rates[name] for name in others}}))
