"""The step `red`: runs the test-maker's tests without the change."""

from orchestrator.core.endings import Verdict
from orchestrator.core.evidence import truly_red, was_red
from orchestrator.core.text import one_line, plural
from workers.proof.red import BadTests, see_red
from workers.proof.summary import no_failing_test
from workers.step.context import StepContext, verdict


def perform(step: StepContext) -> Verdict:
    work = step.work
    try:
        red = see_red(step, work)
    except BadTests as rejected:
        return verdict("error", one_line(str(rejected)), rejection=str(rejected), red=None)
    if was_red(red):
        failed = truly_red(red)
        note = (
            f"{plural(len(failed), 'test')} red."
            if failed
            else "The tests fail, but only because an import is missing."
        )
        return verdict("success", note, red=red)
    if work.mends:
        return verdict("success", f"Its red is the {plural(len(work.mends), 'test')} that it mends.", red=red)
    return verdict("covered" if work.kind == "tests" else "success", f"There is {no_failing_test(work.kind)}.", red=red)
