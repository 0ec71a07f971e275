"""The tasks of a run: its list, joined with the sessions that took the tasks up."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from orchestrator.core.session import Session
from orchestrator.core.tasklist import SkippedBox, Task, TaskKey, TaskList
from orchestrator.core.tasklist.model import State
from orchestrator.core.work import Work
from orchestrator.store import ledger, sessions
from orchestrator.store.connection import Store
from orchestrator.views.branch import Branches, dropped_keys, parse
from orchestrator.views.session import delay
from orchestrator.views.task_status import ReportedStatus, TaskStatus, as_reported, task_status

TALLY_ORDER = (
    "done",
    "split",
    "running",
    "waiting",
    "paused",
    "failed",
    "stuck",
    "cancelled",
    "dropped",
    "blocked",
    "open",
)
TITLE_COMPARED = 150
"""How many characters of a task's text are compared, as a session's summary holds only the start."""
_Summary = tuple[str, str, str]
"""A session's id, the start of its title, and its status."""


@dataclass(frozen=True)
class TaskView:
    """One task of a run, as the report and the pages show it."""

    text: str
    exact_status: TaskStatus
    session: Session | None = None
    mark: State | None = None

    @property
    def status(self) -> ReportedStatus:
        """The status in the shorter vocabulary that programs read. People are shown `exact_status`."""
        return as_reported(self.exact_status, self.session, self.mark)

    @cached_property
    def work(self) -> Work:
        return self.session.work if self.session else Work()

    @property
    def commit(self) -> str | None:
        return self.work.commit if self.status == "done" else None

    @property
    def no_red(self) -> str:
        """The task's kind, if it landed with no failing test first."""
        return self.work.no_red if self.commit else ""


@dataclass(frozen=True)
class Row:
    task: Task
    status: TaskStatus


class RunTasks:
    """A run's list, and the latest of the given sessions for each task."""

    def __init__(self, branches: Branches, run: Session, listed: TaskList | None, taken: Iterable[Session]) -> None:
        self._branches, self._run, self._listed = branches, run, listed
        self.sessions: dict[TaskKey, Session] = {}
        for session in taken:
            joined = session.work.joined if session.end == "done" and session.work.commit else ()
            # A joined task that was given subtasks meanwhile is not ticked.
            keys = [task.key for task in joined if self._mark(task.key) == "done" or task.key in self._leaves]
            self.sessions |= dict.fromkeys([session.spec.task.key, *keys], session) if session.spec.task else {}
        flights = run.board.flights.values() if run.board else ()
        parked = [each.task for each in flights if each.status not in ("running", "paused")]
        parked += [key for key, each in self.sessions.items() if each.end == "stuck" and self._mark(key) == "open"]
        self.blocked = dict.fromkeys(task.key for task in (listed.blocked(parked) if listed else ()))
        if listed and (line := run.run_data.blocked_below):
            later = (task.key for task in listed.open if task.line > line and task.key not in self.sessions)
            self.blocked |= dict.fromkeys(later)

    def status(self, key: TaskKey) -> TaskStatus:
        if session := self.sessions.get(key):
            return self._branches.status(session)
        return task_status(None, self._mark(key), key in self.blocked)

    def view(self, key: TaskKey) -> TaskView:
        return TaskView(key.text, self.status(key), self.sessions.get(key), self._mark(key))

    def rows(self) -> list[Row]:
        """The tasks that no list holds, and then every task of the list, in its order."""
        unlisted = {
            task.key: task for each in self.sessions.values() if (task := each.spec.task) and not task.is_listed
        }
        if amendment := amendment_of(self._run):
            unlisted[amendment.key] = amendment
        # Most tasks of a long list have only their mark, and comparing texts is far cheaper than hashing keys.
        known = {key.text for key in (*self.sessions, *self.blocked)}
        return [
            Row(task, self.status(task.key) if task.key.text in known else task_status(None, task.state, False))
            for task in (*unlisted.values(), *(self._listed.tasks if self._listed else ()))
        ]

    @cached_property
    def _leaves(self) -> set[TaskKey]:
        return {task.key for task in (self._listed.tasks if self._listed else ())}

    def _mark(self, key: TaskKey) -> State | None:
        return self._listed.state_of(key) if self._listed else None


class RunProgress:
    """Every task of a run with its status, and what the run has spent.

    A run can have thousands of sessions, so one is loaded only if its summary says something that the list does not.
    """

    def __init__(self, store: Store, run: Session, branches: Branches | None = None) -> None:
        self._store, self.run, self._branches = store, run, branches or Branches(store)
        self._listed = tasks_listed(self._branches, run)
        self._summaries = _summaries(store, run.id)
        marks = _marks_by_title(self._listed)
        titles = {title for _, title, status in self._summaries if marks.get(title) != status}
        titles |= {key.text[:TITLE_COMPARED] for drop in self._branches.drops_on(run) for key in dropped_keys(drop)}
        self._unsure = self._tasks(titles)
        self.rows = self._unsure.rows()
        self.usage = ledger.usage(store, run.id)
        self.budget = run.context.settings.budget.usd if run.context else None

    @property
    def tally(self) -> dict[str, int]:
        counts = Counter[str](row.status for row in self.rows)
        return {status: counts[status] for status in TALLY_ORDER if counts[status]}

    @property
    def delays(self) -> list[str]:
        """What the run or its tasks wait for while they count as running, such as an API that is overloaded."""
        under_way = () if self.run.paused else (self.run, *self._unsure.sessions.values())
        return list(dict.fromkeys(filter(None, map(delay, under_way))))

    def sessions_for(self, shown: Iterable[Row]) -> dict[TaskKey, Session]:
        """The latest session of each of these tasks, and of each task that is not done, from whichever run."""
        held = (title for _, title, status in self._summaries if status != "done")
        own = self._tasks({text[:TITLE_COMPARED] for text in (*held, *(row.task.text for row in shown))}).sessions
        earlier = {row.task.key for row in self.rows if row.status == "stuck"} - own.keys()
        return self._branches.stuck_earlier(self.run, earlier) | own

    def _tasks(self, titles: Collection[str]) -> RunTasks:
        ids = [id for id, title, _ in self._summaries if title in titles]
        found = sessions.load_readable(self._store, ids)[0].values() if ids else ()
        return RunTasks(self._branches, self.run, self._listed, found)


def amendment_of(run: Session) -> Task | None:
    """The revision or the drop that a run was started for."""
    task = run.board.orders.task if run.board else None
    return task if task and task.amends else None


def tasks_listed(branches: Branches, run: Session) -> TaskList | None:
    """The list that the run works through, as it stands now. A revision or a drop has none."""
    return None if amendment_of(run) else branches.list_of(run)


def marked_list(store: Store, run: Session) -> TaskList | None:
    """The run's list with greenloop's marks, or None until the run has read it."""
    text = sessions.blob(store, run.run_data.marked)
    return parse(text.decode()) if text else None


def skipped_boxes(store: Store, run: Session) -> tuple[SkippedBox, ...]:
    """The list's open boxes that are not read as tasks, at their lines in the user's file, which may lack subtasks."""
    listed = marked_list(store, run) if run.spec.list_path else None
    skipped = listed.skipped if listed else ()
    if not (skipped and run.board and run.board.orders.sends_list):
        return skipped
    lines: dict[str, list[int]] = {}
    for box in reversed(parse(sessions.blob(store, f"{run.id}/{sessions.LIST}").decode()).skipped):
        lines.setdefault(box.text, []).append(box.line)
    return tuple(box.but(line=lines[box.text].pop()) if lines.get(box.text) else box for box in skipped)


def _summaries(store: Store, run: str) -> list[_Summary]:
    """A summary of each of the run's sessions, oldest first. Those that are done never change, and are read once."""
    ids, done = sessions.tasks_of(store, run), _done_summaries(store.url, run)
    read = sessions.summaries_of(store, [id for id in ids if id not in done])
    fresh = {each["id"]: (each["id"], each["title"][:TITLE_COMPARED], each["status"]) for each in read}
    done.update({id: summary for id, summary in fresh.items() if summary[2] == "done"})
    return [summary for id in ids if (summary := done.get(id) or fresh.get(id))]


@lru_cache(64)
def _done_summaries(url: str, run: str) -> dict[str, _Summary]:
    """A run's cache for `_summaries`."""
    return {}


@lru_cache(64)
def _marks_by_title(listed: TaskList | None) -> dict[str, State | None]:
    """The mark of the tasks whose text begins so, or None where they differ."""
    marks: dict[str, State | None] = {}
    for task in listed.tasks if listed else ():
        title = task.text[:TITLE_COMPARED]
        marks[title] = task.state if marks.get(title, task.state) == task.state else None
    return marks
