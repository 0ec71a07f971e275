"""Reads the list again, and picks the tasks that may start now."""

from orchestrator.core.endings import Verdict
from orchestrator.core.run import is_busy
from workers.branch import Branch
from workers.step import Step, verdict


def perform(step: Step) -> Verdict:
    board = step.session.board
    assert board
    branch = Branch.of(step)
    tasks = branch.tasks
    only = tasks.select(board.orders.only) if board.orders.only else None
    busy = [flight.task for flight in board.flights.values() if is_busy(flight)]
    idle = {id: flight for id, flight in board.flights.items() if not is_busy(flight)}
    parked = [flight.task for flight in idle.values()]
    texts = {key.text for key in only or ()}
    chosen = [task for task in tasks.tasks if only is None or task.key in only or {*task.parents} & texts]
    ready = tasks.ready(busy, parked, board.orders.parallel, only)
    picked = {
        "tasks": [task.but(parent_details=tasks.parent_details(task.key)) for task in ready],
        "gone": [id for id, flight in idle.items() if tasks.state_of(flight.task) in (None, "done")],
        "open": sum(task.state == "open" for task in chosen),
        "stuck": sum(task.state == "stuck" for task in chosen),
    }
    return verdict("success", picked=picked, tip=branch.tip, marked=step.put(branch.text.encode(), "marked"))
