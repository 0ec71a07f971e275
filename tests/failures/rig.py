"""A fleet that a test may break, with the few things that such tests keep doing."""

import json
import signal

from orchestrator import Client
from orchestrator.store import keys, sessions
from tests.failures.steps import lines
from tests.failures.workflows import function_workflow
from tests.harness import Project, until

MODULES = ("--import", "tests.functions", "--import", "tests.failures.steps")
GATE, NOTE = "tests.failures.steps:gate", "tests.functions:note"


class Rig:
    def __init__(self, fleet, folder):
        self.fleet, self.redis, self.folder = fleet, fleet.redis, folder
        self.client = Client(fleet.url)
        self.store = self.client.store

    def orchestrator(self, **env):
        return self.fleet.start("orchestrator", **env)

    def clerk(self, *arguments, **env):
        """A worker for functions alone, which starts in a third of the time."""
        return self.fleet.start("worker", "--agents", "clerk", *MODULES, *arguments, **env)

    def worker(self, *arguments, **env):
        return self.fleet.start("worker", *arguments, **env)

    def workflow(self, *functions):
        return function_workflow(self.folder, {f"step-{n}": function for n, function in enumerate(functions)})

    def submit(self, *functions):
        return self.client.submit(workflow=self.workflow(*functions), input={"folder": str(self.folder)})

    def project(self):
        return Project(self.folder / "project", self.fleet.env)

    def task(self, project):
        """Starts the job "Add slugify", and returns its run's id and its task's."""
        run = self.client.submit(repo=str(project.root), input={"task": "Add slugify"})
        return run, f"{run}-1"

    def starts(self, count=0):
        """The processes in which the gate has been reached, once there are that many."""
        until(lambda: len(lines(self.folder / "starts")) >= count)
        return [int(pid) for pid in lines(self.folder / "starts")]

    def open_gate(self):
        (self.folder / "open").touch()

    def done(self, id):
        session = self.client.wait(id, timeout=90)
        assert session.status == "done", (session.hold, self.fleet.log()[-3000:])
        return session

    def kinds(self, id):
        return [event.kind for event in sessions.history(self.store, id)]

    def results(self):
        return [json.loads(entry[b"result"])["session"] for _, entry in self.redis.xrange(keys.RESULTS)]

    def restart_redis(self):
        self.fleet.server.send_signal(signal.SIGKILL)
        self.fleet.server.wait()
        self.fleet.start_redis()
