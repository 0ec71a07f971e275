"""A drafted task list, with the estimate for running it."""

import shlex
from dataclasses import dataclass
from typing import Any

from orchestrator.core import tasklist
from orchestrator.core.estimate import Estimate
from orchestrator.core.plans import DRAFT_LIST
from orchestrator.core.session import Session
from orchestrator.core.settings import Settings
from orchestrator.store import ledger, sessions
from orchestrator.store.connection import Store
from orchestrator.views.costs import estimate_tasks
from orchestrator.workflows import built_in


@dataclass(frozen=True)
class Plan:
    """The result of `plan`."""

    session: str
    text: str
    estimate: Estimate
    usd: float
    """What the drafting cost."""
    path: str | None = None
    """The file that it was written to, from the repository's root."""
    is_default: bool = True
    """True if `greenloop run` takes that file without being told."""

    @property
    def command(self) -> str:
        named = [self.path] if self.path and not self.is_default else []
        marked = sum(task.parallel for task in tasklist.read(self.text).tasks)
        return shlex.join(["greenloop", "run", *named, *(["--parallel", str(min(marked, 4))] if marked > 1 else [])])

    def document(self) -> dict[str, Any]:
        """The plan as `plan --json` prints it."""
        known = {"session": self.session, "path": self.path, "text": self.text, "usd": self.usd}
        return known | {"estimate": self.estimate.document(), "command": self.command}


def plan_of(store: Store, session: Session, settings: Settings | None = None) -> Plan | None:
    """The list that a run, or its task, has drafted. None if there is none, or none yet."""
    if not (session.board.orders if session.board else session.spec).workflow.doing(DRAFT_LIST):
        return None
    run = sessions.load(store, session.run) if session.run else session
    tasks = sessions.load_many(store, sessions.tasks_of(store, run.id)).values()
    text = next((task.work.plan for task in tasks if task.end == "done"), None)
    if not (text and run.board and run.context and run.spec.repo):
        return None
    options = run.board.orders.but(workflow=built_in("tdd"), settings=settings or run.context.settings)
    estimate = estimate_tasks(store, run.spec.repo, options, len(tasklist.read(text).open))
    return Plan(run.id, text, estimate, ledger.usage(store, run.id)["usd"])
