"""A run's report: what landed, what did not, and why."""

from dataclasses import dataclass
from typing import Any

from orchestrator.core.session import Session
from orchestrator.core.tasklist import SkippedBox
from orchestrator.store import ledger, sessions
from orchestrator.store.connection import Store
from orchestrator.views.branch import Branches
from orchestrator.views.costs import Costs, costs_of
from orchestrator.views.tasks import RunTasks, TaskView, skipped_boxes, tasks_listed

ALL_DONE, STUCK, BAD_INPUT, WAITING, INTERRUPTED = 0, 1, 2, 3, 130


@dataclass(frozen=True)
class RunReport:
    """The tasks that a run took up or found blocked, and what it spent."""

    run: Session
    tasks: list[TaskView]
    stuck_before: list[str]
    """Tasks that were marked as stuck before this run."""
    usage: dict[str, Any]
    untaken: int = 0
    """How many open tasks of the list are not among `tasks`."""
    skipped: tuple[SkippedBox, ...] = ()
    """The open boxes of the list that are not read as tasks."""
    costs: Costs | None = None

    @property
    def warnings(self) -> list[str]:
        return [f"line {box.line}: {box.why}" for box in self.skipped]

    @property
    def problem(self) -> str | None:
        """The error that stopped the whole run, for a person to put right."""
        hold = self.run.hold
        return hold.reason if hold and (hold.kind == "input" or (hold.kind == "fault" and self.run.visit)) else None

    @property
    def proposed_settings(self) -> str:
        """The settings that an agent worked out for this run alone, as TOML."""
        return self.run.context.settings.proposed.strip() if self.run.context else ""

    @property
    def tokens(self) -> int:
        return sum(self.usage[kind] for kind in ledger.TOKEN_KINDS)

    @property
    def lost_usd(self) -> float:
        """The most that lost replies may have cost, rounded to cents."""
        return round(float(self.usage["unconfirmed_usd"]), 2)

    @property
    def exit_status(self) -> int:
        if self.run.hold and self.run.hold.kind == "input":
            return BAD_INPUT
        if self.run.status == "done":
            return ALL_DONE
        if self.run.over or self.stuck_before or any(task.status == "stuck" for task in self.tasks):
            return STUCK
        return WAITING

    def document(self) -> dict[str, Any]:
        """The report as `run --json` prints it."""
        tasks = [
            {
                "text": task.text,
                "status": task.status,
                "session": task.session and task.session.id,
                "commit": task.commit,
            }
            | ({"no_red": task.no_red} if task.no_red else {})
            for task in self.tasks
        ]
        known: dict[str, Any] = {"session": self.run.id, "status": self.run.status, "branch": self.run.spec.branch}
        known |= {"warnings": self.warnings} if self.skipped else {}
        known |= {"proposed_settings": self.proposed_settings} if self.proposed_settings else {}
        known |= {"costs": self.costs.document()} if self.costs else {}
        return known | {"tasks": tasks, "usage": self.usage} | ({"error": self.problem} if self.problem else {})


def report_run(store: Store, id: str) -> RunReport:
    run = sessions.load(store, id)
    listed = tasks_listed(branches := Branches(store), run)
    taken = sessions.load_many(store, sessions.tasks_of(store, id)).values()
    tasks = RunTasks(branches, run, listed, taken)
    reported = tasks.sessions | tasks.blocked
    others = [task for task in (listed.tasks if listed else ()) if task.key not in reported]
    return RunReport(
        run,
        tasks=[tasks.view(key) for key in reported],
        stuck_before=[task.text for task in others if task.state == "stuck" and run.board and run.board.stuck],
        usage=ledger.usage(store, id),
        untaken=sum(task.state == "open" for task in others),
        skipped=skipped_boxes(store, run),
        costs=costs_of(store, id, taken),
    )
