"""A branch's one pull request, whose title and description are written from the branch's commits."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from orchestrator.core.markdown_text import block, code
from orchestrator.core.tasklist.trailers import SESSION
from orchestrator.core.text import one_line, plural
from orchestrator.forge.github import LONGEST_TEXT, closed_by, closing, closing_nothing
from orchestrator.forge.model import Forge, PullRequest
from orchestrator.forge.notes import NOTE, OPENING, again_if_in_doubt, note_in, with_note
from orchestrator.store import ledger, sessions
from orchestrator.store.connection import Store
from orchestrator.store.records import digest
from orchestrator.store.secret_formats import without_keys

LOG_ARGUMENTS = (
    "log",
    "--reverse",
    "--topo-order",
    "-z",
    "--no-show-signature",
    "--format=%H%n%P%n%B",
    f"--grep=^{SESSION}: ",
)
_START = f"{OPENING}rewrites this, down to its next note. -->"


@dataclass(frozen=True)
class Commit:
    """A commit that a task has landed."""

    id: str
    parents: str
    message: str

    def trailers(self, name: str) -> list[str]:
        return re.findall(rf"(?m)^Greenloop-{name}: (.*)", self.message)

    @property
    def is_merge(self) -> bool:
        return " " in self.parents

    @property
    def session(self) -> str:
        return self.trailers("Session")[-1]

    @property
    def run(self) -> str:
        return self.session.rpartition("-")[0]

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def body(self) -> str:
        return self.message.partition("\n")[2].partition("\nGreenloop-")[0].strip()


def read_commits(log: str) -> list[Commit]:
    """The commits in what git prints for `LOG_ARGUMENTS`."""
    return [Commit(*record.split("\n", 2)) for record in log.split("\0") if record.strip()]


@dataclass(frozen=True)
class Proposal:
    """What a pull request is to hold."""

    branch: str
    base: str
    source: str
    """Where its tasks come from, such as the list's path."""
    commits: Callable[..., list[Commit]]
    """Gives the branch's commits that its base lacks, and that none of the commits which it is given holds."""
    runs: Sequence[str] = ()
    """Runs that have spent money on the branch, beside those that landed its commits."""
    unfinished: Mapping[str, str] = field(default_factory=dict)
    """Why each task is not done."""


def propose(forge: Forge, store: Store, proposal: Proposal) -> str | None:
    """Opens the pull request or brings it up to date, and returns its URL. None if there is nothing to propose."""

    def look_then_write() -> str | None:
        pulls = forge.pull_requests(proposal.branch)
        pull = next((each for each in pulls if each.state == "open"), None)
        # One that was closed, or merged by squashing, has answered for the commits that it had.
        if not (pull or proposal.commits(*(each.commit for each in pulls))):
            return pulls[0].url if pulls else None
        commits = proposal.commits(*(each.commit for each in pulls if each.state == "merged"))
        if pull and not commits:
            return pull.url
        title, earlier = _title(proposal, commits), note_in(pull.text) if pull else {}
        costs = _costs(store, proposal, commits, earlier)
        description = _description(store, proposal, commits, costs)
        text = f"{_START}\n{with_note(description, title=_digest(title), usd=costs)}"
        if pull is None:
            return forge.open_pull_request(proposal.branch, proposal.base, title, text).url
        # What a person has written stays.
        title = title if earlier.get("title") == _digest(pull.title) or _is_a_runs_report(pull) else pull.title
        # A person may have chosen another base, but a stacked pull request follows the one below it.
        base = proposal.base if pull.base.startswith("greenloop/") else pull.base
        if (base, title, text := _within(pull, text)) != (pull.base, pull.title, pull.text):
            forge.edit_pull_request(pull, base, title, text)
        return pull.url

    return again_if_in_doubt(look_then_write)


def _title(proposal: Proposal, commits: Sequence[Commit]) -> str:
    latest = {task: each for each in commits for task in (*each.trailers("Done"), *each.trailers("Dropped"))}
    tasks = [each for each in dict.fromkeys(latest.values()) if each.trailers("Done") and not each.is_merge] or commits
    title = tasks[0].subject if len(tasks) == 1 else f"{plural(len(tasks), 'task')} from {proposal.source}"
    return one_line(without_keys(closing_nothing(title)))


def _description(store: Store, proposal: Proposal, commits: Sequence[Commit], costs: Mapping[str, float]) -> str:
    unknown = sum(commit.run not in costs for commit in commits)
    cost = f"${sum(costs.values()):.2f}" + (f", and an unknown sum for {plural(unknown, 'commit')}" if unknown else "")
    facts = [
        f"- From: {code(proposal.source)}",
        f"- Commits proven by tests: {len(commits):,}",
        *([f"- Tasks not done: {len(proposal.unfinished):,}"] if proposal.unfinished else []),
        f"- Cost: {cost if unknown < len(commits) else 'not known'}",
    ]
    known = sessions.load_readable(store, [commit.session for commit in commits])[0]
    parts = [
        "\n".join(facts),
        "\n".join(map(closing, still_closed(commits))),
        *(f"## Not done: {code(task)}\n\n{block(closing_nothing(why))}" for task, why in proposal.unfinished.items()),
    ]
    for commit in commits:
        work = known[commit.session].work if commit.session in known else None
        reviews = (f"{step}: {each.verdict} {each.feedback}" for step, each in work.reviews.items()) if work else ()
        said = "\n".join([commit.body, "", *reviews, *map(str, work.guard_blocks if work else ())])
        parts.append(f"## {commit.id} {code(closing_nothing(commit.subject))}\n\n{block(closing_nothing(said))}")
    length = 0
    for place, part in enumerate(parts):
        if (length := length + len(part) + 2) > LONGEST_TEXT:
            parts[place:] = [f"{len(parts) - place:,} more did not fit. Each commit's message has its evidence."]
            break
    return "\n\n".join(filter(None, parts))


def still_closed(commits: Sequence[Commit]) -> list[int]:
    """The issues that the commits close, less those whose task has been dropped since."""
    closes: dict[str, list[int]] = {}
    for commit in commits:
        closes |= {task: closed_by(commit.message) for task in commit.trailers("Done")}
        closes |= {task: [] for task in commit.trailers("Dropped")}
    return list(dict.fromkeys(number for numbers in closes.values() for number in numbers))


def _costs(store: Store, proposal: Proposal, commits: Sequence[Commit], earlier: Mapping[str, Any]) -> dict[str, float]:
    """The dollars of each run. Those of other machines and of expired runs are known from the last description."""
    usages = ledger.usages(store, {*proposal.runs, *(commit.run for commit in commits)})
    noted = earlier.get("usd")
    kept = {run: usd for run, usd in noted.items() if isinstance(usd, int | float)} if isinstance(noted, dict) else {}
    known = sessions.load_readable(store, list(usages))[0]
    own = {commit.run for commit in commits}
    found = {
        run: round(usage["usd"], 4) for run, usage in usages.items() if run in known and (usage["usd"] or run in own)
    }
    return dict(sorted((kept | found).items()))


def _within(pull: PullRequest, text: str) -> str:
    """The pull request's description, with `text` in place of what greenloop wrote there before."""
    before, start, rest = pull.text.partition(_START)
    if start and (note := NOTE.search(rest)):
        return before + text + rest[note.end() :]
    return text if _is_a_runs_report(pull) else f"{pull.text}\n\n{text}".strip()


def _is_a_runs_report(pull: PullRequest) -> bool:
    """Whether its description is a run's whole report, which has no note."""
    return pull.text.startswith("# `") and "\n- Run: `" in pull.text


def _digest(title: str) -> str:
    return digest(title.encode())[:8]
