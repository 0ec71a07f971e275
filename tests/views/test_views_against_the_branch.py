"""Whatever is done to a list, every view agrees with the branch and with the sessions.

Each seed plays a random story on the real system. The views are checked after each move, and also from inside the
planner's calls, when the run's only slot is busy and it has not read its list again.
"""

import random
import re
from collections import Counter

import pytest

from tests.harness import LIST, any_task, until
from workers.testing import error, finish

BRANCH = "greenloop/tasks"
FATES = ("lands", "sticks", "waits", "splits")


class Story:
    def __init__(self, seed, project, server, client, model):
        self.random, self.project, self.server, self.client = random.Random(seed), project, server, client
        self.names = [f"{fate}{seed}" for fate in (*FATES, "sticks_too", "waits_too")]
        self.random.shuffle(self.names)
        self.ticked, self.helped, self.faults = set(), set(), []
        model.script(**any_task() | {"planner": self._plan, "diagnostician": self._diagnose})

    def _plan(self, request):
        name = re.findall(r"Add (\w+)", request.task)[-1]
        try:
            self.check(at_rest=False)
        except AssertionError as fault:
            self.faults.append(fault)
        if name.startswith("splits"):
            return finish(subtasks=["Add left", "Add right"])
        return error(400) if name.startswith(("sticks", "waits")) and name not in self.helped else finish()

    def _diagnose(self, request):
        return error(400) if "sticks" in request.task else finish("It was refused.", cause="code", fix="Try again.")

    def write(self):
        self.project.write({LIST: "".join(f"- [{' x'[name in self.ticked]}] Add {name}\n" for name in self.names)})

    def run(self):
        self.write()
        self.project.run()

    def tick(self):
        self.ticked.add(self._one("stuck", "waiting")[0])
        self.write()

    def reword(self):
        name, _ = self._one("stuck", "waiting")
        self.names[self.names.index(name)] = f"new_{name}"
        self.run()

    def retry(self):
        name, id = self._one("stuck", "waiting")
        self.helped.add(name)
        self.server.post(f"/v1/sessions/{id}/retry").raise_for_status()

    def reject(self):
        self.server.post(f"/v1/proposals/{self._one('waiting')[1]}/reject").raise_for_status()

    def cancel(self):
        self.server.post(f"/v1/sessions/{self._one('waiting')[1]}/cancel").raise_for_status()

    def drop(self):
        self.server.post(f"/v1/sessions/{self._one('done')[1]}/drop").raise_for_status()

    def _one(self, *statuses):
        """A task's name and session. Raises IndexError if none has such a status."""
        latest = {each["title"][4:]: each for each in self.sessions() if each["workflow"] == "tdd"}
        fit = [name for name in self.names if name in latest and latest[name]["status"] in statuses]
        name = self.random.choice([name for name in fit if name not in self.ticked and "splits" not in name])
        return name, latest[name]["id"]

    def sessions(self):
        return [each for each in self.client.sessions() if each["repo"] == str(self.project.root)]

    def rest(self):
        def is_quiet():
            before = self.sessions()
            idle = not self.client.store.redis.xlen("greenloop:events")
            return idle and all(each["status"] != "running" for each in before) and before == self.sessions()

        until(is_quiet, 120)

    def branch(self):
        """The mark in each box, and the sessions whose commits were dropped, from git and the user's file alone."""
        has_branch = self.project.git("branch", "--list", BRANCH)
        found = re.findall(r"\[(.)\] Add (\w+)", self.project.on_branch()) if has_branch else []
        on_branch = {name: box for box, name in found}
        boxes = {
            name: "x" if name in self.ticked else on_branch.get(name, " ") for name in (*self.names, "left", "right")
        }
        landed, dropped = {}, set()
        for kind, text, session in re.findall(
            r"-(Done|Dropped): (.*)\n.*-Session: (.*)", "".join(self.project.landed())
        ):
            landed.update({text: session}) if kind == "Done" else dropped.add(landed[text])
        return boxes, dropped

    def check(self, at_rest=True):
        (boxes, dropped), sessions = self.branch(), self.sessions()
        tasks = [each for each in sessions if each["run"]]

        def truth(task):
            name = task["title"].split()[-1]
            if task["status"] == "done":
                return "dropped" if task["id"] in dropped else "split" if name.startswith("splits") else "done"
            return "done" if boxes.get(name) == "x" and task["status"] != "running" else task["status"]

        expected = {task["id"]: truth(task) for task in tasks}
        listed = self.server.get("/v1/sessions", params={"repo": str(self.project.root), "kind": "task"}).json()
        assert {each["id"]: each["exact_status"] for each in listed["sessions"]} == expected
        page = self.server.get("/sessions").text
        assert expected.items() <= dict(re.findall(r'id="row-([\w-]+)"><span class="badge (\w+)', page)).items()
        overview = self.server.get("/", params={"cards": 1000}).text
        for run in (each["id"] for each in sessions if not each["run"]):
            self._check_run(run, overview, boxes, expected)
        if at_rest:
            latest = {task["title"][4:]: task["id"] for task in tasks}
            needing = {id for name, id in latest.items() if name in boxes and expected[id] in ("stuck", "waiting")}
            assert set(re.findall(r'id="call-([\w-]+)"', overview)) & expected.keys() == needing
            for id, status in expected.items():
                assert (
                    re.search(r'</h1>\s*<span class="badge (\w+)', self.server.get(f"/sessions/{id}").text)[1] == status
                )
        return expected

    def _check_run(self, run, overview, boxes, expected):
        page = self.server.get(f"/sessions/{run}").text
        rows = re.findall(r'(?s)<li id="(?:line|unlisted)-\d+"><span class="badge (\w+)">(.*?)</li>', page)
        assert rows
        for status, row in rows:
            name, link = re.search(r"Add (\w+)", row)[1], re.search(r'href="/sessions/([\w-]+)"', row)
            if link:
                assert status == expected[link[1]], row
            elif name in boxes:
                assert status == {"x": "done", "!": "stuck", " ": "open"}[boxes[name]], row
        counts = Counter(status for status, _ in rows)
        for text in filter(None, [page, overview.partition(f'id="run-{run}"')[2].partition("</article>")[0]]):
            assert f"<b>{counts['done']} of {len(rows)} task" in text
            others = {status: int(count) for count, status in re.findall(r">(\d+)&nbsp;(\w+)<", text)}
            assert others == {status: count for status, count in counts.items() if status not in ("done", "open")}
        report = self.server.get(f"/v1/sessions/{run}/report").text
        for status, id in re.findall(r"## (\w+): .*\n\nSession `([\w-]+)`", report):
            assert status.lower() == expected[id]


@pytest.mark.heavy
@pytest.mark.parametrize("seed", [1])
def test_every_view_agrees_with_the_branch_and_the_sessions(seed, project, server, client, model):
    story = Story(seed, project, server, client, model)
    moves = [story.tick, story.reword, story.retry, story.reject, story.cancel, story.drop, story.run]
    for move in (story.run, *story.random.sample(moves, len(moves))):
        try:
            move()
        except IndexError:
            continue
        story.rest()
        expected = story.check()
    assert story.faults == []
    told = project.greenloop("status").out
    assert dict(re.findall(r"(?m)^(\w+-\d+) +(\w+)", told)) == expected
