"""Red by the whole suite, for tests whose run by themselves has turned out to be misleading."""

from dataclasses import replace

from orchestrator.core.evidence import against_red, compare
from orchestrator.core.work import Work
from workers.proof.green import Green
from workers.proof.red import BadTests, see_red
from workers.step.context import StepContext


def with_red_in_suite(step: StepContext, work: Work, green: Green) -> Green:
    """Takes red again, by the whole suite, if the green run is at odds with it. Raises BadTests if there is then none.

    Tests may fail by themselves whatever the code, and a runner that is given a file may run one that it skips.
    """
    evidence, red = green.evidence, green.evidence.red
    if not (red and red.alone) or evidence.breaches or evidence.uncollected:
        return green
    found = compare(evidence.baseline, evidence.green, evidence.edited, evidence.removed)
    if found.failing or not (evidence.implementation and against_red(evidence, found)):
        return green
    try:
        red = see_red(step, work, whole=True).but(tests=evidence.tests)
    except BadTests as rejected:
        raise BadTests(f"The tests fail only when they are run by themselves. In the whole suite: {rejected}") from None
    return replace(green, evidence=evidence.but(red=red, edited=tuple(dict.fromkeys((*evidence.edited, *red.edited)))))
