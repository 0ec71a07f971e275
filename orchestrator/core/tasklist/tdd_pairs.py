"""Which tasks the planner may join: "write tests for X", and the "implement X" that makes them pass."""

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
    """It only says when the planner is asked. The planner decides."""
    return bool(_WRITES_TESTS.search(text))


def partners(task: Task, open: Sequence[Task], taken: Collection[TaskKey]) -> tuple[Task, ...]:
    """The open tasks below it, of which it or the other writes tests."""
    below = [other for other in open if other.line > task.line and other.key not in taken][:LOOK_AHEAD]
    return tuple(other for other in below if writes_tests(task.text) or writes_tests(other.text))


def held_back(task: Task, under_way: Sequence[Task], open: Sequence[Task]) -> bool:
    """Code does not start beside the tests that may be written for it, as the two may yet become one."""
    return not writes_tests(task.text) and any(
        writes_tests(other.text) and task in partners(other, open, ()) for other in under_way
    )
