"""Validation of a user's workflow: finds what could not run, or might never end."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from orchestrator.core.validation import did_you_mean
from orchestrator.core.workflow.actions import AGENTS_WITHOUT_MODEL, PUBLIC_ACTIONS, TOOLS
from orchestrator.core.workflow.model import DONE, ESCALATE, IDLE, OTHERWISE, STUCK, Step, Workflow

ENDS = (DONE, STUCK, IDLE, ESCALATE)
MOST_STEPS = 200
_NOT_FOR_MODELS = (*AGENTS_WITHOUT_MODEL, "intake")


def mistakes(workflow: Workflow, escalation: Workflow) -> Iterator[str]:
    """A message for each mistake, naming its place. `escalation` has the steps that are yet to be added to it."""
    steps = workflow.steps
    if len(steps) > MOST_STEPS:
        yield f"it has more than {MOST_STEPS} steps."
    if workflow.start not in steps:
        yield f'start: there is no step "{workflow.start}".{did_you_mean(workflow.start, set(steps))}'
    for name, step in steps.items():
        if name in (*ENDS, *escalation.steps):
            yield f"[steps.{name}]: that name is greenloop's own. Choose another."
        found = (*_of_step(step), *_of_routes(workflow, step, escalation.counters))
        yield from (f"[steps.{name}] {mistake}" for mistake in found)
    reached = set(workflow.in_order())
    yield from (f"[steps.{name}] cannot be reached from {workflow.start}." for name in steps if name not in reached)
    for name, step in steps.items():
        if step.does.needs:
            needed, why = step.does.needs
            if path := _path_without(workflow, name, needed):
                yield (
                    f'[steps.{name}] needs a step with action = "{needed}" before it, {why}.'
                    f" The path {' -> '.join(path)} has none."
                )
    if cycle := _endless_cycle(workflow):
        yield f"the cycle {' -> '.join(cycle)} has no limit. Give one of its routes a count and a limit."
    if workflow.lands and not workflow.doing("green"):
        yield 'it lands work, and so needs a step with action = "green" to make the evidence.'


def _of_step(step: Step) -> Iterator[str]:
    action = PUBLIC_ACTIONS.get(step.action)
    if action is None:
        yield f'action: there is no action "{step.action}".{did_you_mean(step.action, set(PUBLIC_ACTIONS))}'
        return
    keys = {"prompt": step.prompt, "command": step.command, "gate": step.gate, "function": step.function}
    if action.key and not keys[action.key].strip():
        yield "needs one of prompt, command, gate, function or action."
    for key, given in keys.items():
        if given and key != action.key and not (key == "prompt" and action.asks_model):
            yield f"cannot have {key} beside {step.action}."
    if action.user_code:
        if step.function and ":" not in step.function:
            yield 'function: write it as "module:name".'
        if step.agent != action.agent and step.agent in _NOT_FOR_MODELS:
            yield f'agent: "{step.agent}" is greenloop\'s own. Choose another name.'
    elif action.default_agent not in (None, step.agent):
        yield f'agent: {step.action} is done by "{action.agent}".'
    elif action.asks_model and step.agent in _NOT_FOR_MODELS:
        yield f'agent: "{step.agent}" asks no model. Choose another name.'
    for tool in step.tools or ():
        if tool not in TOOLS:
            yield f'tools: there is no tool "{tool}".{did_you_mean(tool, set(TOOLS))}'
    if step.writes != "nothing" and action.writes != "as-declared":
        yield f"writes: {step.action} decides that for itself."
    if step.tests == "hidden" and (step.writes == "tests" or action.writes == "tests"):
        yield "tests: a step that writes tests must see them."


def _of_routes(workflow: Workflow, step: Step, reserved_counters: set[str]) -> Iterator[str]:
    outcomes = step.does.outcomes
    if not step.on:
        yield 'has no route. Add one, as in: on.success = "done"'
    for outcome, route in step.on.items():
        if outcomes is not None and outcome not in (*outcomes, OTHERWISE):
            yield f"on.{outcome}: {step.action} ends in {', '.join(outcomes)}, and never in that."
        for target in (route.to, route.exhausted):
            if target not in workflow.steps and target not in ENDS:
                yield f'on.{outcome}: there is no step "{target}".{did_you_mean(target, {*workflow.steps, *ENDS})}'
        if route.count in reserved_counters:
            yield f"on.{outcome}: that counter is greenloop's own. Choose another name."
        ends_task = step.does.ends_task and outcome == "success"
        if ends_task and (route.to != DONE or route.count):
            yield f'on.success: once the branch has moved the task is over, so it must be "{DONE}".'
        if not ends_task and DONE in (route.to, route.exhausted) and workflow.lands:
            yield f'on.{outcome}: a task is "{DONE}" only when it has landed.'
    if step.does.ends_task and "success" not in step.on:
        yield f'needs on.success = "{DONE}".'


def _path_without(workflow: Workflow, goal: str, action: str) -> list[str] | None:
    """The shortest path from the start to `goal` on which no step has that action."""
    paths, seen = [[workflow.start]], {workflow.start}
    for path in paths:
        if path[-1] == goal:
            return path
        step = workflow.steps.get(path[-1])
        for route in step.on.values() if step and step.action != action else ():
            for target in (route.to, route.exhausted) if route.count else (route.to,):
                if target not in seen:
                    seen.add(target)
                    paths.append([*path, target])
    return None


def _endless_cycle(workflow: Workflow) -> list[str] | None:
    """A cycle that no limit ends, if there is one. A counted route ends up at `exhausted`, so that is its edge."""
    graph = {
        name: [route.exhausted if route.count else route.to for route in step.on.values()]
        for name, step in workflow.steps.items()
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return None
