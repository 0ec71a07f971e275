"""Lays a workflow out for drawing: the way to "done" down the left, and the other steps to its right."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from orchestrator.core.workflow.model import DONE, ESCALATE, Workflow

WIDTH, HEIGHT, ROW = 112, 28, 46
COLUMNS = (46, 200)


@dataclass(frozen=True)
class Node:
    name: str
    column: int
    row: int

    @property
    def x(self) -> int:
        return COLUMNS[self.column]

    @property
    def y(self) -> int:
        return 4 + self.row * ROW


@dataclass(frozen=True)
class Edge:
    path: str
    label: str
    taken: bool


@dataclass(frozen=True)
class Graph:
    nodes: list[Node]
    edges: list[Edge]
    width: int
    height: int


def lay_out(workflow: Workflow, walked: Sequence[str]) -> Graph:
    """Places a workflow's steps and routes. The route for an exhausted limit is drawn only once it has been taken."""
    routes: dict[tuple[str, str], list[str]] = {}
    for name, step in workflow.steps.items():
        for outcome, route in step.on.items():
            target = workflow.escalation.to if route.to == ESCALATE else route.to
            routes.setdefault((name, target), []).append(outcome)
    taken = set(pairwise(walked))
    routes |= {pair: ["limit"] for pair in sorted(taken - routes.keys())}
    nodes = {name: Node(name, 0, row) for row, name in enumerate(_main_line(workflow))}
    row = -1
    for name in dict.fromkeys([*workflow.steps, *(target for _, target in routes)]):
        if name not in nodes:
            row = max(row + 1, min((nodes[a].row for a, b in routes if b == name and a in nodes), default=0))
            nodes[name] = Node(name, 1, row)
    edges = [
        Edge(_path(nodes[a], nodes[b]), f"{a} → {b}: {', '.join(outcomes)}", (a, b) in taken)
        for (a, b), outcomes in routes.items()
    ]
    height = max(node.y for node in nodes.values()) + HEIGHT + 4
    return Graph(list(nodes.values()), sorted(edges, key=lambda edge: edge.taken), COLUMNS[1] + WIDTH + 40, height)


def _main_line(workflow: Workflow) -> list[str]:
    line = [workflow.start]
    while step := workflow.steps.get(line[-1]):
        onward = [route.to for route in step.on.values() if route.to in (DONE, *workflow.steps) and not route.count]
        if not (fresh := [name for name in onward if name not in line]):
            break
        line.append(fresh[0])
    return line


def _path(a: Node, b: Node) -> str:
    if a.column == b.column and b.row == a.row + 1:
        return f"M{a.x + WIDTH // 2} {a.y + HEIGHT}V{b.y}"
    start, end = a.y + HEIGHT // 2 + 5, b.y + HEIGHT // 2 - 5
    if a.column == b.column:
        x = a.x + WIDTH * a.column
        bulge = x + min(20 + 8 * abs(a.row - b.row), 52) * (1 if a.column else -1)
        return f"M{x} {start}C{bulge} {start} {bulge} {end} {x} {end}"
    middle = (COLUMNS[0] + WIDTH + COLUMNS[1]) // 2
    return f"M{a.x + WIDTH * b.column} {start}C{middle} {start} {middle} {end} {b.x + WIDTH * a.column} {end}"
