"""A workflow is data: steps, the agent of each, and a route for each outcome."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from orchestrator.core.errors import InvalidInteraction, InvalidState
from orchestrator.core.frozen import Frozen
from orchestrator.core.proposals import AutonomyLevel
from orchestrator.core.workflow.actions import ACTIONS

DONE, STUCK, ESCALATE, IDLE = "done", "stuck", "escalate", "idle"
"""Targets that are not steps. At `idle` a run chooses its own next step, and a task is left to its owner."""

OTHERWISE = "otherwise"
RUN, PERSON = "run", "person"
"""Agents with no queue: the session's run answers the one, and a proposal the other."""

Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,63}$")]


class Route(Frozen):
    to: str
    count: Name | None = None
    limit: Annotated[int, Field(ge=0, strict=True)] | None = None
    """How often the routes that share `count` may be taken before they lead to `exhausted`."""
    exhausted: str = ESCALATE
    same_failures: Annotated[int, Field(ge=2, strict=True)] | None = None
    """The route is also exhausted when the suite has failed in the very same way this many times running."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"to": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _counts_to_a_limit(self) -> "Route":
        if (self.count is None) != (self.limit is None):
            raise ValueError("count and limit go together")
        if self.same_failures and self.count is None:
            raise ValueError("same_failures needs a count and a limit")
        return self


class Step(Frozen):
    agent: Name
    action: Name
    on: dict[Name, Route] = {}
    tests: Literal["hidden", "read-only"] | None = None
    model: str | None = None
    prompt: str = ""
    tools: tuple[str, ...] | None = None
    writes: Literal["nothing", "tests", "code"] = "nothing"
    command: str = ""
    function: str = ""
    gate: str = ""
    autonomy: AutonomyLevel = AutonomyLevel.COLLABORATIVE
    """The most that a gate asks for. By default it waits for a person at every level."""

    @model_validator(mode="before")
    @classmethod
    def _by_kind(cls, given: Any) -> Any:
        """A step need not name its action where its kind does, nor its agent where its action does."""
        if not isinstance(given, dict) or ("action" in given and "agent" in given):
            return given
        kind = next((kind for kind in ("command", "gate", "function") if kind in given), "agent")
        name = given.get("action", kind)
        action = ACTIONS.get(name) if isinstance(name, str) else None
        return {"action": name, **({"agent": action.agent} if action and action.agent else {}), **given}


class Workflow(Frozen):
    name: Name
    description: str = ""
    start: str
    steps: dict[Name, Step]
    escalation: Route = Route(to=STUCK)

    @model_validator(mode="before")
    @classmethod
    def _agents_by_step(cls, given: Any) -> Any:
        """An agent that is not named is called after its step."""
        steps = given.get("steps") if isinstance(given, dict) else None
        if not isinstance(steps, dict):
            return given
        unnamed = {
            name: step | {"agent": name}
            for name, step in steps.items()
            if isinstance(step, dict) and not step.keys() & {"agent", "command", "gate", "function"}
            if (action := ACTIONS.get(str(step.get("action")))) is None or action.agent is None
        }
        return given | {"steps": steps | unnamed}

    def in_order(self) -> list[str]:
        """The steps that can be reached from the first."""
        found = [self.start]
        for name in found:
            routes = self.steps[name].on.values() if name in self.steps else ()
            targets = (target for route in routes for target in (route.to, route.exhausted if route.count else ""))
            found += [target for target in dict.fromkeys(targets) if target in self.steps and target not in found]
        return found

    def step(self, name: str) -> Step:
        if name not in self.steps:
            raise InvalidInteraction(f'The workflow {self.name} has no step "{name}".')
        return self.steps[name]

    def route(self, step: str, outcome: str) -> Route:
        routes = self.step(step).on
        route = routes.get(outcome) or routes.get(OTHERWISE)
        if route is None:
            raise InvalidState(f'The step {step} of the workflow {self.name} has no route for "{outcome}".')
        return route

    def doing(self, action: str) -> tuple[str, ...]:
        return tuple(name for name, step in self.steps.items() if step.action == action)

    @property
    def agents(self) -> set[str]:
        return {step.agent for step in self.steps.values()} - {RUN, PERSON}

    @property
    def counters(self) -> set[str]:
        routes = (self.escalation, *(route for step in self.steps.values() for route in step.on.values()))
        return {route.count for route in routes if route.count}

    @property
    def needs_repository(self) -> bool:
        return any(step.action not in ("function", "gate") for step in self.steps.values())

    @property
    def lands(self) -> bool:
        return bool(self.doing("land"))
