"""The context of a step: its session's inputs, its repository and workspaces, and the worker that it runs on."""

import posixpath
import threading
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from pydantic_core import to_jsonable_python

from orchestrator.core.endings import Call, Ending, Verdict
from orchestrator.core.run_data import Context
from orchestrator.core.suites import overall
from orchestrator.core.work import Work
from orchestrator.store.attempt import Attempt
from orchestrator.store.environment import Environment
from workers.ecosystems.detect import settings_at
from workers.git.clone import Clone
from workers.git.filters import FilterRules
from workers.git.repository import rules_of
from workers.step.caches import folder_of
from workers.step.policy import FleetPolicy
from workers.step.secrets import ScreenedFactory, Secrets
from workers.workspace.guard import guard_for
from workers.workspace.workspace import WorkspaceFactory


class Interrupted(Exception):
    """Raised to end an attempt from deep inside a step, with an ending that is no verdict."""

    def __init__(self, ending: Ending) -> None:
        self.ending = ending


class Machine:
    """What all steps on one worker share."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self.policy = FleetPolicy(environment)
        self.draining = threading.Event()
        self.functions: dict[str, Callable[..., Any]] = {}
        self._clones: dict[tuple[str, str], Clone] = {}

    def clone(self, url: str, rules: FilterRules) -> Clone:
        """The worker's clone of a repository.

        Each set of filter rules gets its own, as they make other files of the same trees.
        """
        key = url, rules.key
        if key not in self._clones:
            self._clones.setdefault(
                key, Clone(folder_of(self.environment, url) / rules.key, url, rules, self.policy.serves)
            )
        return self._clones[key]

    def private_folders(self, repo: str) -> list[Path]:
        """The folders that a sandbox must not see."""
        redis = urlsplit(self.environment.redis_url or "")
        return [
            self.environment.data,
            self.environment.cache,
            *([Path(repo)] if repo.startswith("/") else []),
            *([Path(unquote(redis.path))] if redis.scheme == "unix" else []),
        ]


class StepContext:
    """The one argument of a step's `perform`. `get` and `put` read and add blobs."""

    def __init__(self, attempt: Attempt, machine: Machine) -> None:
        self.attempt, self.machine = attempt, machine
        self.session, self.spec = attempt.session, attempt.session.spec
        self.name = attempt.visit.step
        self.definition = self.spec.workflow.step(self.name)
        self.get, self.put = attempt.get, attempt.put

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets(self)

    def perform(self, action: Callable[["StepContext"], Verdict]) -> Verdict:
        """Performs an action, so that no secret is in what it writes, returns or raises."""
        if not self.spec.repo:
            return action(self)
        self.attempt.mask = self.secrets.mask
        try:
            ending = action(self)
            self.secrets.check_commit(ending)
        except Interrupted as interrupted:
            raise Interrupted(self.secrets.redact_ending(interrupted.ending)) from None
        except Exception as error:
            error.args = tuple(self.secrets.redact(each) if isinstance(each, str) else each for each in error.args)
            raise
        return self.secrets.redact_ending(ending)

    @cached_property
    def work(self) -> Work:
        """The work on the task so far. In a call, the caller's inputs override it."""
        call = self.attempt.visit.call
        return Work.model_validate(self.session.data | (call.data if call else {}))

    @cached_property
    def context(self) -> Context:
        assert self.session.context
        return self.session.context

    @cached_property
    def clone(self) -> Clone:
        assert self.spec.repo
        return self.machine.clone(self.spec.repo, self.rules)

    @cached_property
    def rules(self) -> FilterRules:
        """How the user's git converts files. A run fixes that when it prepares."""
        assert self.spec.repo
        self.machine.policy.admit(self.spec)
        run_state, context = self.session.board, self.session.run_data.context or self.session.context
        settled = context.conversions if context and self.definition.does.role != "prepares" else None
        return rules_of(self.spec.repo, settled or (run_state.orders.conversions if run_state else None))

    @cached_property
    def workspaces(self) -> WorkspaceFactory:
        """The source of workspaces on the task's base."""
        return self.workspaces_at(self.work.base or self.context.tip)

    def fetch_merge(self, work: Work) -> None:
        """Gets the base of a task that resolves a merge, which is in no repository."""
        if merge := work.merge:
            for parent in (merge.onto, merge.theirs):
                self.clone.fetch(parent)
            self.clone.receive(work.base, self.get(merge.pack))

    def workspaces_at(self, base: str) -> WorkspaceFactory:
        self.fetch_merge(self.session.work)
        self.clone.fetch(base)
        settings = settings_at(self.clone, base, self.machine.policy.constrain(self.spec, self.context.settings))
        design = [posixpath.normpath(str(self.spec.input["design"]))] if "design" in self.spec.input else []
        exact = (*self.context.protected, *design)
        tests = overall(settings)
        guard = guard_for(tests.paths or (), tests.protected, exact, self.session.work.opened)
        private = self.machine.private_folders(self.clone.url)
        return ScreenedFactory(self.clone, base, settings, guard, private, self.attempt.stop, secrets=self.secrets)

    def tree(self, *patches: str, base: str | None = None) -> str:
        """The id of the git tree that results from applying these patches to the base."""
        return self.clone.tree(base or self.workspaces.base, *(self.get(patch) for patch in patches if patch))

    def digest(self, tree: str) -> str:
        """A digest of a tree that leaves out the task list."""
        return self.clone.digest(tree, self.spec.list_path)

    def hides_tests(self, name: str | None = None) -> bool:
        """True if this step, or the one named, works without sight of the tests.

        By default, an agent that writes code does.
        """
        definition = self.spec.workflow.step(name or self.name)
        if definition.written == "tests":
            return False
        codes = definition.does.asks_model and definition.written == "code"
        chosen = self.context.settings.agent(definition.agent).tests or definition.tests
        return chosen == "hidden" if chosen else codes

    def call(self, id: str, agent: str, action: str, **data: Any) -> Verdict:
        """Has another agent perform an action, and returns its verdict.

        The first time, this ends the attempt. The step then runs again, and the call with the same `id` gets the
        answer.
        """
        returned = self.attempt.visit.returned
        if returned and returned[0] == id:
            return returned[1]
        raise Interrupted(Call(id=id, agent=agent, action=action, data=data))


def verdict(outcome: str, note: str = "", **output: Any) -> Verdict:
    """A step's result. `output` is merged into the session's data, so a task's step names fields of `Work`."""
    return Verdict(outcome=outcome, note=note, output=to_jsonable_python(output))
