"""A scripted Messages API on loopback, for the demo, greenloop's tests and yours.

with ScriptedModel() as model:
    model.script(reviewer=in_turn(fail("No docstring."), passed()))
    subprocess.run(["greenloop", "run"], env=model.environment(os.environ))
"""

from workers.testing.model import ScriptedModel
from workers.testing.replies import (
    Reply,
    call,
    cut,
    error,
    error_midstream,
    fail,
    finish,
    hang,
    once,
    overloaded_midstream,
    passed,
    refusal,
    say,
    together,
    unanswered,
    write,
)
from workers.testing.request import Request
from workers.testing.scripts import Script, by_task, in_turn

__all__ = [
    "Reply",
    "Request",
    "Script",
    "ScriptedModel",
    "by_task",
    "call",
    "cut",
    "error",
    "error_midstream",
    "fail",
    "finish",
    "hang",
    "in_turn",
    "once",
    "overloaded_midstream",
    "passed",
    "refusal",
    "say",
    "together",
    "unanswered",
    "write",
]
