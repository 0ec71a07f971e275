"""A workflow as a Mermaid flowchart."""

from collections import defaultdict

from orchestrator.core.workflow.model import ESCALATE, Step, Workflow

_SHAPES = {"person": '{{"%s"}}', "run": '[["%s"]]', "tester": '["%s"]'}


def mermaid(workflow: Workflow) -> str:
    """Draws a workflow. Names and outcomes are letters, digits and hyphens, so nothing in them needs escaping."""
    ids: defaultdict[str, str] = defaultdict(lambda: f"s{len(ids)}")
    nodes = [f"{ids[name]}{_shape(name, step)}" for name, step in workflow.steps.items()]
    labels: defaultdict[tuple[str, str, str], list[str]] = defaultdict(list)
    routes = [(name, *each) for name, step in workflow.steps.items() for each in step.on.items()]
    for name, outcome, route in [*routes, (ESCALATE, "", workflow.escalation)]:
        if name != ESCALATE or ESCALATE in ids:
            limit = f"({route.count} ≤ {route.limit})" if route.count else ""
            labels[ids[name], "-->", ids[route.to]].append(f"{outcome} {limit}".strip())
            if route.count:
                labels[ids[name], "-.->", ids[route.exhausted]] = ["limit"]
    ends = [f'{id}(("{name}"))' for name, id in ids.items() if name not in workflow.steps]
    edges = [
        f'{start} {arrow}|"{", ".join(words)}"| {end}' if any(words) else f"{start} {arrow} {end}"
        for (start, arrow, end), words in labels.items()
    ]
    return "\n  ".join(["flowchart TD", *nodes, *ends, f"begin(( )) --> {ids[workflow.start]}", *edges])


def _shape(name: str, step: Step) -> str:
    return _SHAPES.get(step.agent, '(["%s"])') % name
