"""A workflow: a state machine as data, with an agent for each step and a route for each outcome."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from orchestrator.core.errors import InvalidInteraction, InvalidState
from orchestrator.core.frozen import Frozen
from orchestrator.core.proposals import AutonomyLevel
from orchestrator.core.workflow.actions import ACTIONS, PERSON, RUN, Action, action_named

DONE, STUCK, ESCALATE, IDLE = "done", "stuck", "escalate", "idle"
"""Targets that are not steps. At `idle` a run chooses its own next step, and a task is left to its owner."""

OTHERWISE = "otherwise"
"""The route for every outcome that has none of its own."""

_SELECTED_BY: dict[str, str] = {action.key: name for name, action in ACTIONS.items() if action.key}
_NAMES_AN_AGENT = {"agent", *(key for key, name in _SELECTED_BY.items() if ACTIONS[name].default_agent)}

Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]{0,63}$")]


class Route(Frozen):
    """Where an outcome leads. A counted route is taken only so many times."""

    to: str
    count: Name | None = None
    limit: Annotated[int, Field(ge=0, strict=True)] | None = None
    """How often the routes that share `count` may be taken before they lead to `exhausted`."""
    exhausted: str = ESCALATE
    same_failures: Annotated[int, Field(ge=2, strict=True)] | None = None
    """How many identical failures of the suite, in a row, also exhaust the route."""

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
    """One state of a workflow: an action, the agent that performs it, and its routes."""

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
    """The highest level of autonomy that a gate allows. By default it waits for a person at every level."""

    @model_validator(mode="before")
    @classmethod
    def _fill_in_action_and_agent(cls, given: Any) -> Any:
        """Takes a missing action from the key that the step has, and a missing agent from the action."""
        if not isinstance(given, dict) or ("action" in given and "agent" in given):
            return given
        key = next((key for key in _SELECTED_BY if key in given and key != "prompt"), "prompt")
        name = given.get("action", _SELECTED_BY[key])
        agent = action_named(str(name)).default_agent
        return {"action": name, **({"agent": agent} if agent else {}), **given}

    @property
    def does(self) -> Action:
        """The registry's entry for the step's action."""
        return action_named(self.action)

    @property
    def written(self) -> str | None:
        """The part of a task's work that the step writes, by its action or as it declares."""
        return self.writes if self.does.writes == "as-declared" else self.does.writes


class Workflow(Frozen):
    """A graph of steps. Each session stores its own copy, so editing the file does not affect one under way."""

    name: Name
    description: str = ""
    start: str
    steps: dict[Name, Step]
    escalation: Route = Route(to=STUCK)

    @model_validator(mode="before")
    @classmethod
    def _agents_by_step(cls, given: Any) -> Any:
        """Gives a step that names no agent, and whose action has none, an agent called after the step."""
        steps = given.get("steps") if isinstance(given, dict) else None
        if not isinstance(steps, dict):
            return given
        unnamed = {
            name: step | {"agent": name}
            for name, step in steps.items()
            if isinstance(step, dict) and not step.keys() & _NAMES_AN_AGENT
            if action_named(str(step.get("action"))).default_agent is None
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
        """The names of the steps that have this action."""
        return tuple(name for name, step in self.steps.items() if step.action == action)

    def where(self, has: Callable[[Action], object]) -> tuple[str, ...]:
        """The names of the steps whose actions have a property."""
        return tuple(name for name, step in self.steps.items() if has(step.does))

    @property
    def reviewers(self) -> tuple[str, ...]:
        """The steps that must each have passed a change before it lands."""
        return self.where(lambda action: action.reviews)

    @property
    def agents(self) -> set[str]:
        return {step.agent for step in self.steps.values()} - {RUN, PERSON}

    @property
    def counters(self) -> set[str]:
        routes = (self.escalation, *(route for step in self.steps.values() for route in step.on.values()))
        return {route.count for route in routes if route.count}

    @property
    def needs_repository(self) -> bool:
        return any(step.does.needs_repository for step in self.steps.values())

    @property
    def lands(self) -> bool:
        return any(step.does.lands for step in self.steps.values())
