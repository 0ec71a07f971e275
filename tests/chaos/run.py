"""`make chaos`: jobs go through a real fleet that is killed, frozen, cut off and failed over on a seeded schedule."""

import argparse
import json
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from pathlib import Path
from random import Random

from orchestrator import Client
from orchestrator.core.attempts import path
from orchestrator.core.decide import replay
from orchestrator.store import keys, presence, sessions
from tests.chaos import merge_queue
from tests.chaos.faults import LEASE, Mayhem, insist
from tests.failures.failover import Pair
from tests.failures.workflows import function_workflow
from tests.harness import ROOT, Fleet, Project, any_task, clean_environment, until
from workers.files import remove
from workers.testing import ScriptedModel, call

STEPS = ["one", "two", "three"]
PACE_SECONDS = 1


@dataclass
class Tally:
    jobs: int
    tdd_jobs: int
    queued_tasks: int
    sessions: int = 0
    faults: int = 0
    steps_interrupted: int = 0
    model_steps_interrupted: int = 0
    trials_failed: int = 0
    trials_recalled: int = 0
    replies: int = 0
    replies_paid_twice: int = 0
    seconds: int = 0
    # Each of these must be 0.
    sessions_lost: int = 0
    effects_doubled: int = 0
    commits_broken_or_untested: int = 0
    replies_paid_twice_beyond_one_for_each_interruption: int = 0
    histories_that_do_not_replay: int = 0
    processes_that_died_by_themselves: int = 0

    @property
    def sound(self):
        return not (
            self.sessions_lost
            or self.effects_doubled
            or self.commits_broken_or_untested
            or self.replies_paid_twice_beyond_one_for_each_interruption
            or self.histories_that_do_not_replay
            or self.processes_that_died_by_themselves
        )


def chaos(folder, jobs, tdd_jobs, faults, seed, queued_tasks=0, modules=(), only=(), patience=120):
    """`only` names the faults to deal. The run ends once nothing has changed for `patience` seconds."""
    random, began, starts = Random(seed), time.monotonic(), folder / "starts"
    starts.touch()
    with ScriptedModel() as model:
        model.delay = 0.4
        scripts = any_task() | {"coder": merge_queue.coder}
        model.script(**{agent: [call("list_files", pattern="*"), reply] for agent, reply in scripts.items()})
        env = clean_environment(model, folder / "home")
        env |= {"GREENLOOP_LEASE_SECONDS": str(LEASE), "PYTHONPATH": str(ROOT), "CHAOS_STARTS": str(starts)}
        durable = ["--appendonly", "yes", "--appendfsync", "always"]
        with closing(Fleet(folder / "fleet", env)) as fleet, ExitStack() as stack:
            pair = Pair(fleet, durable)
            client = stack.enter_context(Client(fleet.url))
            project = Project(folder / "project", fleet.env)
            light = function_workflow(folder, dict.fromkeys(STEPS, "tests.chaos.steps:work"))
            waiting = [{"repo": str(project.root), "input": {"task": f"Add m{n}"}} for n in range(tdd_jobs)]
            waiting += [{"workflow": light, "input": {"seconds": random.random()}} for _ in range(jobs - tdd_jobs)]
            random.shuffle(waiting)
            mayhem = Mayhem(pair, client.store, random, ["tests.chaos.steps", *modules])
            until(lambda: all(presence.is_present(client.store, role) for role in ("orchestrator", "git")), timeout=120)
            listed = Project(folder / "listed", fleet.env)
            run = merge_queue.start(listed, queued_tasks) if queued_tasks else None
            kinds, ids = list(only or mayhem.faults), []
            schedule = [kind for _ in range(0, faults, len(kinds)) for kind in random.sample(kinds, len(kinds))]
            for dealt, kind in enumerate(schedule[:faults], 1):
                while len(ids) < jobs * dealt / faults:
                    ids.append(insist(lambda: client.submit(waiting[len(ids)], key=f"job {len(ids)}")))
                time.sleep(PACE_SECONDS * random.uniform(0.3, 1.7))
                insist(mayhem.faults[kind])
                mayhem.tend()
            _settle(client, mayhem, patience)
            tally = Tally(jobs, tdd_jobs, queued_tasks, faults=faults, processes_that_died_by_themselves=mayhem.deaths)
            _count(tally, client, ids, project, model, Counter(starts.read_text().splitlines()))
            if run:
                merge_queue.count(tally, client, run, listed)
    tally.seconds = round(time.monotonic() - began)
    return tally


def _settle(client, mayhem, patience):
    while running := [each for each in insist(client.sessions) if each["status"] == "running"]:
        if time.time() - max(each["updated"] for each in running) > patience:
            return
        mayhem.tend()
        time.sleep(0.5)


def _count(tally, client, ids, project, model, starts):
    """Effects are counted outside Redis where they can be: in git, at the model, and in a file that steps write."""
    store, interrupted, visits = client.store, Counter(), Counter()
    listed = sessions.load_many(store, [each["id"] for each in insist(client.sessions)])
    for id, session in listed.items():
        history = sessions.history(store, id)
        tally.histories_that_do_not_replay += replay(history).model_dump(mode="json") != session.model_dump(mode="json")
        visits.update((id, step) for step in path(session, history))
        interrupted.update((id, step) for step in _interruptions(history))
    results = Counter(json.loads(entry[b"result"])["session"] for _, entry in store.redis.xrange(keys.RESULTS))
    for id in ids:
        session = listed[id]
        if session.board:
            commits = project.git("log", "--format=%H", "--grep=^Greenloop-Session: ", f"--branches=*/{id}*").split()
            effects = [results[id], len(commits)]
        else:
            effects = [results[id], *(session.user_data.get("seen", []).count(step) for step in STEPS)]
            tally.effects_doubled += sum(starts[f"{id} {step}"] > 1 + interrupted[id, step] for step in STEPS)
        if session.status != "done" or 0 in effects:
            tally.sessions_lost += 1
            print(f"{id} is {session.status}: {session.visit} {session.hold}", file=sys.stderr)
        tally.effects_doubled += sum(count > 1 for count in effects)
    again = Counter()
    for (id, agent, _), count in Counter((each.session, each.agent, each.turn) for each in model.requests).items():
        again[id, agent] += max(count - max(visits[id, agent], 1), 0)
    tally.sessions, tally.replies, tally.replies_paid_twice = len(listed), len(model.requests), again.total()
    tally.steps_interrupted = interrupted.total()
    tally.model_steps_interrupted = sum(interrupted[step] for step in again)
    tally.replies_paid_twice_beyond_one_for_each_interruption = (again - interrupted).total()


def _interruptions(history):
    for n, event in enumerate(history):
        if event.kind == "lease-lost":
            yield replay(history[:n]).visit.step
        elif event.kind == "step-completed" and getattr(event.ending, "why", "") == "shutdown":
            yield event.step


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"jobs": 1000, "tdd-jobs": 50, "queued-tasks": 24, "faults": 220, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    folder = Path(tempfile.mkdtemp(prefix="greenloop-chaos-"))
    tally = chaos(folder, **vars(parser.parse_args()))
    for name, count in asdict(tally).items():
        print(f"{count:>7,}  {name.replace('_', ' ')}")
    if not tally.sound:
        sys.exit(f"It failed. The fleet's log and data are in {folder}")
    remove(folder)


if __name__ == "__main__":
    main()
