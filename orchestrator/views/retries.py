"""Which tasks a retry of a whole run takes up again."""

from contextlib import suppress

from orchestrator.core.errors import InputError
from orchestrator.core.session import Session
from orchestrator.core.tasklist import TaskKey
from orchestrator.store import sessions
from orchestrator.store.connection import Store
from orchestrator.views.branch import Branches
from orchestrator.views.tasks import RunTasks, tasks_listed


def to_retry(store: Store, run: Session) -> tuple[list[Session], list[TaskKey]]:
    """The sessions to retry, and the tasks that are marked as stuck and have none.

    They are those that are stuck, in this run or an earlier one, and those that were cancelled by themselves.
    """
    assert run.board
    branches, options = Branches(store), run.board.orders
    listed = tasks_listed(branches, run)
    own = RunTasks(branches, run, listed, sessions.load_many(store, sessions.tasks_of(store, run.id)).values()).sessions
    marked = [task for task in listed.tasks if task.state == "stuck"] if listed and not options.task else []
    marked = [task for task in marked if task.key not in own and options.within in (None, task.top_level)]
    if listed and options.only:
        with suppress(InputError):
            marked = [task for task in marked if task.key in listed.select(options.only)]
    earlier = branches.stuck_earlier(run, {task.key for task in marked})
    given_up = [
        task
        for task in (*own.values(), *earlier.values())
        if task.end == "stuck" or (task.end == "cancelled" and task.id in run.board.flights)
    ]
    return [task for task in given_up if not branches.settled(task)], [t.key for t in marked if t.key not in earlier]
