"""How tasks stand on their branch now, which later runs, drops and the user's own ticks may all have changed."""

from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path

from orchestrator.checkout.checkout import read_list
from orchestrator.core import tasklist
from orchestrator.core.errors import InputError
from orchestrator.core.jobs import is_url
from orchestrator.core.session import Session
from orchestrator.core.tasklist import Mark, TaskKey, TaskList
from orchestrator.core.tasklist.model import MarkKind, State
from orchestrator.store import branches, listing, sessions
from orchestrator.store.connection import Store
from orchestrator.views.task_status import DROPPED, TICKED_ELSEWHERE, TaskStatus, task_status

_TO_REACH: dict[State, tuple[MarkKind, ...]] = {
    "done": ("done",),
    "open": ("dropped", "open"),
    "stuck": ("dropped", "stuck"),
}


class Branches:
    """Reads the lists and drops of any branches. It keeps what it has read, so one serves a single request."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._runs: dict[str | None, Session | None] = {None: None}
        self._latest: dict[tuple[str | None, ...], tuple[Session | None, str]] = {}

    def run_of(self, task: Session) -> Session | None:
        return self._run(task.run)

    def list_of(self, run: Session) -> TaskList | None:
        """The list that a run has read, with the marks that its tasks have now."""
        if not (own := sessions.blob(self._store, run.run_data.marked).decode()):
            return None
        latest = self._read(run)[1]
        return parse(_with_marks_of(own, latest) if latest and latest != own else own)

    def status(self, session: Session) -> TaskStatus:
        """The status that people are shown for a session."""
        if not (session.run and session.spec.task):
            return session.status
        if session.end == "done":
            return task_status(session, None, False, is_dropped=self.drop_of(session) is not None)
        run = self.run_of(session)
        return task_status(session, self._mark(session), False, run_is_paused=bool(run and run.paused))

    def settled(self, task: Session) -> str:
        """Why nothing is left to do about a task whose session has not landed it. Empty if something is."""
        if task.end == "done":
            return DROPPED if self.drop_of(task) else ""
        if not (task.run and task.spec.task) or task.status in ("running", "paused"):
            return ""
        reader, text = self._read(task)
        if not (reader and reader.context):
            return ""
        if not task.spec.task.is_listed:
            conflict = reader.context.conflict
            is_merged = not (conflict and conflict.task(task.spec.branch).key == task.spec.task.key)
            return "The conflict is gone." if is_merged and not task.spec.task.amends else ""
        match parse(text).state_of(task.spec.task.key):
            case "done":
                return TICKED_ELSEWHERE
            case None:
                return "It is no longer in the list, or has been reworded."
            case "open" if task.end and task.run != reader.id == branches.owner(self._store, task.spec):
                return "It is open in the list again, for a later run."
        return ""

    def drop_of(self, task: Session) -> Session | None:
        """The session that took this one's commit back, by itself or with the task that it revised."""
        if not (drops := self.drops_on(task)) or not (task.spec.task and (commit := task.work.commit)):
            return None
        amends = task.spec.task.amends
        for drop in () if task.work.is_drop else drops:
            assert drop.spec.task and drop.spec.task.amends
            with_its_task = amends and amends.key in dropped_keys(drop) and drop.updated > task.updated
            if drop.spec.task.amends.commit == commit or with_its_task:
                return drop
        return None

    def drops_on(self, session: Session) -> list[Session]:
        place = session.spec.repo, session.spec.branch
        return [each for each in self.drops if (each.spec.repo, each.spec.branch) == place]

    @cached_property
    def drops(self) -> list[Session]:
        return list(sessions.load_readable(self._store, branches.drops(self._store))[0].values())

    def stuck_earlier(self, run: Session, keys: set[TaskKey]) -> dict[TaskKey, Session]:
        """The sessions in which other runs on the branch got stuck with these tasks."""
        if not (keys and run.spec.list_path):
            return {}
        summaries = sessions.summaries_of(self._store, listing.ids(self._store, "task", "stuck"))
        ids = (each["id"] for each in summaries if each["repo"] == run.spec.repo and not each["aside"])
        return {
            each.spec.task.key: each
            for each in sessions.load_readable(self._store, ids)[0].values()
            if each.spec.task and each.spec.task.key in keys and _place(each) == _place(run)
            if each.spec.workflow.name != "takeover"
        }

    def _mark(self, task: Session) -> State | None:
        assert task.spec.task
        text = self._read(task)[1] if task.spec.task.is_listed else ""
        return parse(text).state_of(task.spec.task.key) if text else None

    def _run(self, id: str | None) -> Session | None:
        if id and id not in self._runs:
            self._runs[id] = sessions.load_readable(self._store, [id])[0].get(id)
        return self._runs[id]

    def _read(self, session: Session) -> tuple[Session | None, str]:
        """The run that last read the session's list, and that list with the boxes that the user has ticked since."""
        if not session.spec.list_path:
            return None, ""
        if (place := _place(session)) not in self._latest:
            reader = self._run(branches.last_reader(self._store, session.spec))
            if reader and _place(reader) == place and reader.run_data.marked:
                text = sessions.blob(self._store, reader.run_data.marked).decode()
                self._latest[place] = reader, self._with_new_ticks(reader, text)
            else:
                self._latest[place] = None, ""
        return self._latest[place]

    def _with_new_ticks(self, reader: Session, text: str) -> str:
        spec = reader.spec
        if not (reader.board and reader.board.orders.sends_list and spec.repo and spec.list_path):
            return text
        if not (spec.outside or is_url(spec.repo)):
            with suppress(InputError, LookupError):
                now = read_list(Path(spec.repo, spec.list_path), spec.list_path)
                return _with_ticks(text, sessions.blob(self._store, f"{reader.id}/{sessions.LIST}").decode(), now)
        return text


def dropped_keys(drop: Session) -> tuple[TaskKey, ...]:
    """The tasks whose boxes a drop has opened."""
    mark = drop.work.mark
    return (mark.key, *mark.also) if mark and mark.kind == "dropped" else ()


@lru_cache(64)
def parse(text: str) -> TaskList:
    return tasklist.read(text)


def _place(session: Session) -> tuple[str | None, ...]:
    return session.spec.repo, session.spec.branch, session.spec.list_path


@lru_cache(64)
def _with_marks_of(text: str, later: str) -> str:
    states = ((task, parse(later).state_of(task.key) or task.state) for task in parse(text).tasks)
    marks = [Mark(kind=kind, key=task.key) for task, now in states if now != task.state for kind in _TO_REACH[now]]
    return tasklist.apply_marks(text, marks)


@lru_cache(64)
def _with_ticks(text: str, before: str, now: str) -> str:
    if before == now:
        return text
    was, edited = parse(before), parse(now)
    keys = (task.key for task in parse(text).tasks if task.state != "done")
    ticked = [key for key in keys if edited.state_of(key) == "done" != was.state_of(key)]
    return tasklist.apply_marks(text, [Mark(kind="done", key=key) for key in ticked])
