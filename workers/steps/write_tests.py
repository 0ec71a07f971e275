"""The step `write-tests`: the test-maker writes a task's tests, and declares the interface that they use."""

from orchestrator.core.endings import Verdict
from workers.agent.writing_tests import write_tests
from workers.step.context import StepContext


def perform(step: StepContext) -> Verdict:
    return write_tests(step)
