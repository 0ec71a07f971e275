"""Many sessions at once. They are read from summaries and indexes, so that few have to be loaded."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from orchestrator.core.proposals import OrchestratorProposal
from orchestrator.core.session import Session, Status
from orchestrator.store import ledger, listing, sessions
from orchestrator.store.connection import Store
from orchestrator.store.listing import CURSOR, Kind, counts, page
from orchestrator.views.session import RESUMED_FROM
from orchestrator.views.tasks import RunProgress

__all__ = [
    "CURSOR",
    "Kind",
    "Overview",
    "Summary",
    "counts",
    "for_status",
    "latest_from_chat",
    "open_proposals",
    "page",
    "totals",
]

Summary = dict[str, Any]
RUNS_SHOWN, CARDS_SHOWN, NOTICES_READ = 12, 20, 40
STUCK_SHOWN_SECONDS = 86_400


def for_status(store: Store, summaries: list[Summary], id: str | None) -> list[Summary]:
    """Summaries for `greenloop status`: with `unproven`, `usd`, and the notices of `id` or of the newest runs."""
    recent = [id] if id else [each["id"] for each in summaries[-NOTICES_READ:] if not each["run"]]
    notices = {each.id: each.notices for each in sessions.load_readable(store, recent)[0].values()}
    spent = ledger.usages(store, (each["id"] for each in summaries))
    return [
        each
        | {"unproven": each["workflow"] == "claude" and each["run"] is None, "usd": spent[each["id"]]["usd"]}
        | ({"notices": said} if (said := notices.get(each["id"])) else {})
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


@dataclass(frozen=True)
class Overview:
    """The dashboard's first page: the sessions that need a person, and the newest runs."""

    needing: list[Session]
    needing_count: int
    """How many need a person, which may be more than `needing` holds."""
    runs: list[RunProgress]

    @classmethod
    def read(cls, store: Store, now: float) -> "Overview":
        held = _newest(store, 10 * CARDS_SHOWN, ["waiting", "failed"], None)
        stuck = _newest(store, CARDS_SHOWN, ["stuck"], "task")
        # A run that has no step of its own is only waiting for its tasks.
        needing = [each["id"] for each in held if each["run"] or each["step"]]
        needing += [each["id"] for each in stuck if now - each["updated"] < STUCK_SHOWN_SECONDS]
        unended = _newest(store, RUNS_SHOWN, ["running", "waiting", "paused", "failed"], "run")
        ended = _newest(store, max(RUNS_SHOWN - len(unended), 4), ["done", "stuck", "cancelled"], "run")
        runs = [each["id"] for each in (*unended, *ended)]
        found = sessions.load_readable(store, {*needing[:CARDS_SHOWN], *runs})[0]
        return cls(
            [found[id] for id in needing[:CARDS_SHOWN] if id in found],
            len(needing),
            [RunProgress(store, found[id]) for id in runs if id in found],
        )


def _newest(store: Store, most: int, statuses: Iterable[Status], kind: Kind | None) -> list[Summary]:
    """The newest summaries, less those of sessions that only serve chat or `doctor`."""
    return [each for each in page(store, most + 50, [*statuses], kind)[0] if not each["aside"]][:most]
