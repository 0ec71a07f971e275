"""Finds the pairs that the planner may join: "write tests for X", and the "implement X" that makes them pass."""

import re
from collections.abc import Collection, Sequence

from orchestrator.core.tasklist.model import Task, TaskKey

LOOK_AHEAD = 20
_TESTS = r"(?:tests?|specs?|testes?|pruebas?)"
_WRITES_TESTS = re.compile(
    rf"(?i)\b(?:write|add|create|extend)\s+(?:(?!with\b|and\b)[\w/-]+\s+){{0,3}}{_TESTS}\b"
    rf"|\b{_TESTS}\s+(?:for|of|that|für|pour|para|de)\b|\b(?:failing|contract|unit|integration)\s+{_TESTS}\b"
    r"|^(?:\S*\d\S*\s+|\[\w+\]\s+)*test\b|テスト|测试|測試|테스트|тест"
)


def writes_tests(text: str) -> bool:
    """Whether a task seems to be about writing tests. It only decides when the planner is asked about joining."""
    return bool(_WRITES_TESTS.search(text))


def partners(task: Task, open: Sequence[Task], taken: Collection[TaskKey]) -> tuple[Task, ...]:
    """The open tasks just below `task` that it might be joined to, because one of the two writes tests."""
    below = [other for other in open if other.line > task.line and other.key not in taken][:LOOK_AHEAD]
    return tuple(other for other in below if writes_tests(task.text) or writes_tests(other.text))


def held_back(task: Task, under_way: Sequence[Task], open: Sequence[Task]) -> bool:
    """Whether a task must wait, because a task under way that writes tests may yet be joined to it."""
    return not writes_tests(task.text) and any(
        writes_tests(other.text) and task in partners(other, open, ()) for other in under_way
    )
