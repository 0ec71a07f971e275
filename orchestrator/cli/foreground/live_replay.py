"""`doctor --replay N --live`: has the real agents redo past commits, and says how they fared and what it cost."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import islice
from typing import Any

from orchestrator.checkout.checkout import Checkout
from orchestrator.cli.foreground.replay import try_commit
from orchestrator.client.client import Client
from orchestrator.core.errors import Refused
from orchestrator.core.manual_fixes import ManualFix
from orchestrator.core.settings import Budget
from orchestrator.core.text import duration, one_line, plural
from orchestrator.runs.live_replay import Stage, staged
from orchestrator.runs.replay import past_commits
from orchestrator.runs.request import RunRequest
from orchestrator.views.costs import estimate_tasks
from orchestrator.views.run import RunReport
from orchestrator.views.session import why
from orchestrator.views.usage import usage

CANDIDATES = 3
"""How many commits are looked at for each that is wanted."""


@dataclass(frozen=True)
class Trial:
    """How the agents of one model fared with one commit."""

    commit: str
    subject: str
    model: str
    landed: bool
    passes_own_tests: bool
    usd: float
    seconds: float
    reason: str
    finished: bool = True
    """False if the budget or a fault cut it short, so that it says nothing of the model."""


class LiveReplay:
    """Replays commits under one budget, which all of them and all models share."""

    def __init__(
        self, client: Client, checkout: Checkout, models: Sequence[str], budget: Budget, out: Callable[..., None]
    ) -> None:
        self._client, self._checkout, self._out = client, checkout, out
        self._models, self._budget, self._left = [*dict.fromkeys(models)] or [""], budget, budget
        self._spent = dict.fromkeys(self._models, 0.0)
        """Dollars by model, with those of a trial that was interrupted."""
        self.trials: list[Trial] = []
        self.stopped = ""
        """Why some commits were not tried."""
        self.problem = ""
        """The same, if it is an error for the user to put right."""

    def document(self) -> dict[str, Any]:
        totals = [self._total(model) for model in self._models]
        known = {"budget": self._budget.usd, "stopped": self.stopped or None}
        return known | {"models": totals, "trials": [asdict(trial) for trial in self.trials]}

    def replay(self, test_paths: Sequence[str], count: int) -> None:
        self._out(f"\nThe live replay calls the model, and may spend up to ${self._budget.usd:.2f} in all.", "yellow")
        if not (fixes := self._suitable(test_paths, count)):
            self._out("No recent commit has tests that fail without its code and pass with it. Nothing is spent.")
            return
        with staged(self._checkout) as stage:
            self._announce(stage, len(fixes))
            try:
                for fix in reversed(fixes):
                    self._try(stage, fix, test_paths)
                    if self.stopped:
                        break
            finally:
                self._sum_up(len(fixes))

    def _suitable(self, test_paths: Sequence[str], count: int) -> list[ManualFix]:
        """The newest commits that pass a replay with no model. No other's tests could judge the agents' code."""
        if not (commits := [*islice(past_commits(self._checkout, test_paths), CANDIDATES * count)]):
            return []
        self._out(f"Looking for {plural(count, 'commit')} whose tests fail without their code, and pass with it.")
        passing = (past.fix for past in commits if try_commit(self._client, self._checkout, past)["lands"])
        return [*islice(passing, count)]

    def _announce(self, stage: Stage, commits: int) -> None:
        assert stage.options.settings
        settings = stage.options.settings.but(budget=self._budget)
        for model in self._models:
            options = stage.options.but(model=model)
            options = options.but(settings=options.applied_to(settings))
            estimate = estimate_tasks(self._client.store, str(self._checkout.root), options, commits)
            self._out(f"{model}: {estimate.text}" if model else estimate.text)
            if estimate.warning:
                self._out(estimate.warning, "yellow")
        self._out(f"Giving {plural(commits, 'commit')} to the agents, from their messages alone, oldest first:")

    def _try(self, stage: Stage, fix: ManualFix, test_paths: Sequence[str]) -> None:
        reports: dict[str, RunReport] = {}
        for model in self._models:
            if not self.stopped:
                reports[model] = self._spend(stage.task_request(fix, model, self._left))
        # Only now, as this brings the commit itself into the repository.
        for model, report in reports.items():
            trial = _trial(fix, model, report)
            if trial.landed and report.run.run_data.landed:
                judged = self._finish(stage.own_tests_request(fix, report.run.run_data.landed, test_paths))
                passes = judged.run.end == "done"
                trial = replace(trial, passes_own_tests=passes, reason="" if passes else _reason(judged))
            self.trials.append(trial)
            self._print(trial)

    def _spend(self, request: RunRequest) -> RunReport:
        report = self._finish(request)
        usd = max(self._left.usd - report.usage["usd"] - report.usage["unconfirmed_usd"], 0.0)
        self._left = self._left.but(usd=usd, tokens=max(self._left.tokens - report.tokens, 0))
        if (hold := report.run.hold) and hold.kind == "budget":
            self.stopped = (
                f"the budget of ${self._budget.usd:.2f} and {self._budget.tokens:,} tokens, or the day's, is spent."
            )
        # A base that cannot be set up is that commit's trouble. A task's wrong key or model would be every task's.
        elif report.problem and report.tasks:
            self.stopped = self.problem = report.problem
        return report

    def _finish(self, request: RunRequest) -> RunReport:
        """Follows a run until it has ended or needs a person. It is then cancelled, as nobody will come."""
        with self._client.running(request) as watcher:
            try:
                self._client.wait(watcher.root.id)
                return self._client.report(watcher.root.id)
            finally:
                with suppress(Refused):
                    self._client.cancel(watcher.root.id)
                if usd := _at_most(usage(self._client.store, watcher.root.id)):
                    self._spent[request.orders.model] += usd

    def _print(self, trial: Trial) -> None:
        word = (
            "passes" if trial.passes_own_tests else "landed" if trial.landed else "no" if trial.finished else "stopped"
        )
        figures = f"{f'${trial.usd:.2f}':>7} {duration(trial.seconds):>8}"
        row = f"{word:<8}{figures}  {trial.commit[:10]} {one_line(trial.subject, 70)}"
        lines = [row + (f"  [{trial.model}]" if trial.model else ""), *filter(None, [one_line(trial.reason, 600)])]
        self._out(f"\n{'':<8}".join(lines), None if trial.passes_own_tests else "yellow")

    def _total(self, model: str) -> dict[str, Any]:
        trials = [trial for trial in self.trials if trial.model == model]
        return {
            "model": model,
            "tried": sum(trial.finished for trial in trials),
            "landed": sum(trial.landed for trial in trials),
            "pass_own_tests": sum(trial.passes_own_tests for trial in trials),
            "usd": round(self._spent[model], 9),
            "seconds": round(sum(trial.seconds for trial in trials), 1),
        }

    def _sum_up(self, commits: int) -> None:
        for total in map(self._total, self._models):
            untried = f" {commits - total['tried']} of {commits} were not tried to the end." * (
                total["tried"] < commits
            )
            self._out(
                f"{total['model'] + ': ' if total['model'] else ''}{total['landed']} of {total['tried']} landed, and "
                f"{total['pass_own_tests']} also passed the commit's own tests. "
                f"${total['usd']:.2f} and {duration(total['seconds'])} in all.{untried}"
            )
        if self.stopped:
            self._out(f"It stopped early: {self.stopped}", "yellow")


def _trial(fix: ManualFix, model: str, report: RunReport) -> Trial:
    run, landed = report.run, report.run.end == "done" and bool(report.run.run_data.landed)
    began = min((task.session.created for task in report.tasks if task.session), default=run.updated)
    finished = not (run.hold and run.hold.kind in ("budget", "task-budget", "input", "fault"))
    seconds, reason = round(run.updated - began, 1), "" if landed else _reason(report)
    return Trial(fix.commit, run.spec.title, model, landed, False, _at_most(report.usage), seconds, reason, finished)


def _at_most(usage: dict[str, Any]) -> float:
    """The dollars that count against the budget, with those of calls whose cost was never confirmed."""
    return float(usage["usd"] + usage["unconfirmed_usd"])


def _reason(report: RunReport) -> str:
    unfinished = (task.session for task in report.tasks if task.session and task.status != "done")
    return report.problem or why(next(unfinished, report.run))
