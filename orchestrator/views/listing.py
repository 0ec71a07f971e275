"""Many sessions at once. They are read from summaries and indexes, so that few have to be loaded."""

from collections.abc import Iterable
from typing import Any

from orchestrator.core.proposals import OrchestratorProposal
from orchestrator.core.session import Session, Status
from orchestrator.store import ledger, listing, sessions
from orchestrator.store.connection import Store
from orchestrator.store.listing import CURSOR, Kind, counts, page
from orchestrator.views.branch import Branches
from orchestrator.views.session import RESUMED_FROM
from orchestrator.views.tasks import RunProgress

__all__ = [
    "CURSOR",
    "Kind",
    "Summary",
    "counts",
    "for_status",
    "latest_from_chat",
    "newest_runs",
    "open_proposals",
    "page",
    "totals",
    "with_exact_status",
]

Summary = dict[str, Any]
RUNS_SHOWN, NOTICES_READ = 12, 40


def for_status(store: Store, summaries: list[Summary], id: str | None) -> list[Summary]:
    """Summaries for `greenloop status`: with `unproven`, `usd`, and the notices of `id` or of the newest runs."""
    recent = [id] if id else [each["id"] for each in summaries[-NOTICES_READ:] if not each["run"]]
    notices = {each.id: each.notices for each in sessions.load_readable(store, recent)[0].values()}
    spent = ledger.usages(store, (each["id"] for each in summaries))
    return [
        each
        | {"unproven": each["workflow"] == "claude" and each["run"] is None, "usd": spent[each["id"]]["usd"]}
        | ({"notices": said} if (said := notices.get(each["id"])) else {})
        for each in with_exact_status(store, summaries)
    ]


def with_exact_status(store: Store, summaries: list[Summary]) -> list[Summary]:
    """The summaries, each with the status that people are shown. A task that is plainly done is not loaded."""
    branches = Branches(store)
    with_drops = {drop.spec.repo for drop in branches.drops}
    unsure = (
        each["id"]
        for each in summaries
        if each["run"] and (each["status"] != "done" or each.get("split", True) or each["repo"] in with_drops)
    )
    exact = {id: branches.status(session) for id, session in sessions.load_readable(store, unsure)[0].items()}
    return [
        {name: value for name, value in each.items() if name != "split"}
        | {"exact_status": exact.get(each["id"], each["status"])}
        for each in summaries
    ]


def totals(store: Store) -> dict[Status, int]:
    """The number of sessions with each status, runs and tasks together."""
    counted = counts(store)
    return {status: counted["run", status] + counted["task", status] for status in listing.STATUSES}


def open_proposals(store: Store) -> list[OrchestratorProposal]:
    """The proposals that wait for an answer, those of the oldest sessions first."""
    ids = (id for kind in listing.KINDS for id in listing.ids(store, kind, "waiting"))
    held = sorted(sessions.load_many(store, ids).values(), key=lambda session: session.created)
    return [session.proposal for session in held if session.proposal]


def latest_from_chat(store: Store, repo: str) -> Session | None:
    """The last session that chat started in this repository."""
    for each in reversed(sessions.summaries(store)):
        if each["repo"] == repo and each["workflow"] in ("run", "claude"):
            for session in sessions.load_readable(store, [each["id"]])[0].values():
                if RESUMED_FROM in session.spec.input and not session.spec.outside:
                    return session
    return None


def newest_runs(store: Store, branches: Branches) -> list[RunProgress]:
    """The runs of the overview: those that have not ended, and then the last few that have."""
    unended = _newest(store, RUNS_SHOWN, ["running", "waiting", "paused", "failed"], "run")
    ended = _newest(store, max(RUNS_SHOWN - len(unended), 4), ["done", "stuck", "cancelled"], "run")
    found = sessions.load_readable(store, (each["id"] for each in (*unended, *ended)))[0]
    return [RunProgress(store, run, branches) for run in found.values()]


def _newest(store: Store, most: int, statuses: Iterable[Status], kind: Kind | None) -> list[Summary]:
    """The newest summaries, less those of sessions that only serve chat or `doctor`."""
    return [each for each in page(store, most + 50, [*statuses], kind)[0] if not each["aside"]][:most]
