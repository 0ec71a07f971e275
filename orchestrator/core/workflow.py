"""A workflow is data: steps, the agent of each, and a route for each outcome."""

from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from orchestrator.core.errors import InvalidInteraction, InvalidState
from orchestrator.core.frozen import Frozen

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

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"to": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _counts_to_a_limit(self) -> "Route":
        if (self.count is None) != (self.limit is None):
            raise ValueError("count and limit go together")
        return self


class Step(Frozen):
    agent: Name
    action: Name
    on: dict[Name, Route]
    tests: Literal["hidden", "read-only"] | None = None
    model: str | None = None
    prompt: str = ""
    tools: tuple[str, ...] | None = None
    writes: Literal["nothing", "tests", "code"] = "nothing"
    command: str = ""
    function: str = ""
    question: str = ""


class Workflow(Frozen):
    name: Name
    description: str = ""
    start: str
    steps: dict[Name, Step]
    escalation: Route = Route(to=STUCK)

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
    def needs_repository(self) -> bool:
        return any(step.action not in ("function", "ask") for step in self.steps.values())

    @property
    def lands(self) -> bool:
        return bool(self.doing("land"))
