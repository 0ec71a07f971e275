"""What a run is likely to cost, and where its money went: by task, by agent and by model."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from orchestrator.core.estimate import Estimate, estimate, method_of
from orchestrator.core.session import RunOptions, Session
from orchestrator.core.settings import Settings
from orchestrator.store import ledger, past_tasks
from orchestrator.store.connection import Store
from orchestrator.store.ledger import INPUT_KINDS, NANO, TOKEN_KINDS

UNRECORDED = "(not recorded)"


@dataclass(frozen=True)
class Spending:
    """The dollars and tokens of one task, agent or model."""

    name: str
    usd: float
    tokens: dict[str, int]

    @classmethod
    def of(cls, name: str, usages: Sequence[dict[str, Any]]) -> "Spending":
        tokens = {kind: sum(each[kind] for each in usages) for kind in TOKEN_KINDS}
        return cls(name, round(sum(each["usd"] for each in usages), 9), tokens)

    @property
    def total_tokens(self) -> int:
        return sum(self.tokens.values())

    @property
    def cache_share(self) -> float:
        """The share of its input tokens that was read from the cache."""
        return self.tokens["cache_read_tokens"] / max(sum(self.tokens[kind] for kind in INPUT_KINDS), 1)

    def document(self) -> dict[str, Any]:
        return {"name": self.name, "usd": self.usd, **self.tokens, "cache_share": round(self.cache_share, 4)}


@dataclass(frozen=True)
class Costs:
    """A run's spending in three breakdowns."""

    total: Spending
    by_task: dict[str, Spending]
    """By the session's id. A task that was retried from an earlier run has what it cost there too."""
    by_agent: list[Spending]
    by_model: list[Spending]

    def document(self) -> dict[str, Any]:
        return {
            "cache_share": round(self.total.cache_share, 4),
            "by_task": [{"session": id} | each.document() for id, each in self.by_task.items()],
            "by_agent": [each.document() for each in self.by_agent],
            "by_model": [each.document() for each in self.by_model],
        }


def costs_of(store: Store, id: str, tasks: Iterable[Session] = ()) -> Costs:
    titles = {task.id: task.spec.title for task in tasks}
    usages, shares = ledger.usages(store, [id, *titles]), ledger.shares(store, id)
    # An older greenloop kept only the totals.
    rest = {name: usages[id][name] - sum(each[name] for each in shares.values()) for name in ("usd", *TOKEN_KINDS)}
    if rest["usd"] * NANO > 1:
        shares[UNRECORDED, UNRECORDED] = rest

    def grouped(place: int) -> list[Spending]:
        groups = defaultdict(list)
        for names, usage in shares.items():
            groups[names[place] or UNRECORDED].append(usage)
        return sorted((Spending.of(*group) for group in groups.items()), key=lambda each: (-each.usd, each.name))

    by_task = {task: Spending.of(title, [usages[task]]) for task, title in titles.items()}
    return Costs(Spending.of(id, [usages[id]]), by_task, grouped(0), grouped(1))


def estimate_run(store: Store, run: Session, tasks: int) -> Estimate:
    """The estimate for that many more tasks of a run, against what is left of its budget."""
    assert run.board and run.spec.repo
    options, spent = run.board.orders, ledger.usage(store, run.id)
    if context := run.context:
        options = options.but(settings=context.settings.but(model=context.settings.model or context.usual_model))
    return estimate_tasks(store, run.spec.repo, options, tasks, spent["usd"] + spent["unconfirmed_usd"])


def estimate_tasks(store: Store, repo: str, options: RunOptions, tasks: int, spent: float = 0) -> Estimate:
    """The estimate for that many tasks in a repository, under these options."""
    settings = options.settings or Settings()
    method, left = method_of(options.workflow, settings), settings.budget.usd - spent
    past, suite = past_tasks.read(store, repo), past_tasks.suite_seconds(store, repo)
    return estimate(past, tasks, left, method, suite, options.parallel)
