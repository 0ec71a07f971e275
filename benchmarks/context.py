"""The cost of a long agent step, by the scripted server's count of tokens and cache hits, at list prices."""

import os
import re
from collections.abc import Iterator
from itertools import count
from pathlib import Path

from benchmarks.rig import Figure, fleet_in, with_quick_runner
from orchestrator.core.settings import TriggerConfig
from tests.harness import Project
from workers.testing import Request, Script, ScriptedModel, call, finish

INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
PAGE = "A line of some file that the agent reads.\n" * 190
SUMMARY = "What the agent has learnt so far. " * 235
"""PAGE and SUMMARY are about 2,000 tokens each."""
KEPT_TURNS = 4


def _curator(request: Request) -> Script:
    last = int(re.findall(r"^(\d+) \(turn", request.body["messages"][0]["content"][0]["text"], re.M)[-KEPT_TURNS - 1])
    return [call("inspect", first=0, last=last), call("compress", first=0, last=last, summary=SUMMARY), finish()]


def _step(project: Project, model: ScriptedModel, turns: int, curator: str, window: int) -> float:
    """Runs one planner's step to its end, and gives its cost."""
    taken = count(1)

    def planner(request: Request) -> Script:
        # The server would otherwise keep every request whole: hundreds of megabytes.
        request.body["messages"] = []
        return (
            call("read_file", path=f"page{n % 2}.txt", lines=9999)
            if (n := next(taken)) < turns
            else finish(kind="person")
        )

    model.reset()
    model.window = window
    model.script(planner=planner, curator=_curator)
    project.configure(f"[budget]\nusd = 100\n[agents.planner]\nmax_turns = {turns}\n[curator]\n{curator}")
    run = project.run()
    assert (run.statuses, next(taken)) == (["waiting"], turns + 1), run.err
    project.greenloop("cancel", run.json["session"])
    return float(run.json["usage"]["usd"])


def context(folder: Path, model: ScriptedModel) -> Iterator[Figure]:
    """Measures cache hits, and the cost at each curator threshold. THRESHOLDS=0.1,0.2 adds to the default one."""
    with fleet_in(folder, model) as fleet:
        fleet.start("orchestrator")
        fleet.start("worker")
        project = with_quick_runner(Project(folder / "project", fleet.env))
        project.commit({"page0.txt": PAGE, "page1.txt": PAGE})
        _step(project, model, 100, "", 200_000)
        read, whole = (
            sum(each.usage[kind] for each in model.requests for kind in kinds) for kinds in (INPUT[2:], INPUT)
        )
        yield Figure("100 turns: cache reads among all input, the curator's too", 100 * read / whole, "%", at_least=90)
        tried = [float(each) for each in os.environ.get("THRESHOLDS", "").split(",") if each]
        for share in (TriggerConfig().on_token_threshold, *tried):
            usd = _step(project, model, 300, f"triggers.on_token_threshold = {share}", 200_000)
            largest = max(sum(each.usage.get(kind, 0) for kind in INPUT) for each in model.requests)
            yield Figure(f"300 turns, threshold {share}: cost, with {model.steps_of('curator')} curations", usd, "USD")
            yield Figure(f"300 turns, threshold {share}: the largest request", largest / 1000, "k tok", under=200)
        usd = _step(project, model, 300, "enabled = false", 1_000_000)
        yield Figure("300 turns, no curator, in a window of 1,000,000 tokens: cost", usd, "USD")


BENCHMARKS = (context,)
