"""The report at the end of a run: what landed, what did not and why, and what to type next."""

import shlex
import textwrap

from orchestrator.cli.display.output import COLOURS, say, warn
from orchestrator.cli.display.proposal_prompt import wording
from orchestrator.core.jobs import DEFAULT_LIST, is_url
from orchestrator.core.proposals import AutonomyLevel
from orchestrator.core.session import Session
from orchestrator.core.text import duration, one_line, some
from orchestrator.views.run import ALL_DONE, RunReport, TaskReport

SKIPPED_SHOWN = 20


def tell(report: RunReport, json: bool, taken: bool = False, edited: bool = False) -> None:
    """`edited` says that the list has changes which the run never read."""
    out = warn if json else say
    landed = [task for task in report.tasks if task.commit]
    if report.problem and not landed:
        warn(one_line(report.problem, 2000))
        return
    for text, colour in lines(report, taken, "the same command again", edited):
        out(text, colour)
    if report.problem:
        warn(one_line(report.problem, 2000), "red")


def lines(
    report: RunReport, taken: bool = False, again: str = "", edited: bool = False
) -> list[tuple[str, str | None]]:
    run = report.run
    told: list[tuple[str, str | None]] = [("", None)] if report.tasks else []
    for task in report.tasks:
        word = "split" if task.was_split else task.status
        told.append((f"{word:<8} {(task.commit or '')[:10]:<10}  {one_line(task.text, 100)}", COLOURS.get(word)))
        told += [(textwrap.indent(line, " " * 21), None) for line in _remarks(task)]
    told += [(f"{'stuck':<8} {'earlier':<10}  {one_line(text, 100)}", "red") for text in report.stuck_before]
    if report.stuck_before:
        told.append((" " * 21 + "`greenloop status` gives each one's id, for `greenloop retry`.", None))
    told += _skipped_boxes(report)
    if excused := run.data.get("excused"):
        told.append((f"\nFailing before the run, and so excused: {some(excused)}.", "yellow"))
    if report.tasks:
        unsure = f", and up to ${report.lost_usd:.2f} for replies that were lost" if report.lost_usd else ""
        spent = f"${report.usage['usd']:.2f} and {report.tokens:,} tokens{unsure}"
        told.append((f"\n{spent}, in {duration(run.updated - run.created)}.", None))
    if report.exit_status == ALL_DONE:
        told.append(_completion(report, edited))
    elif run.visit and run.hold and not report.problem:
        told.append((run.hold.reason, "yellow"))
    elif run.status == "cancelled":
        told.append((run.note if run.note == "It was cancelled." else "Some tasks are still open.", "yellow"))
    if _has_work(run) and not taken:
        told.append((how_to_take(run), None))
    if not run.end:
        told.append((f"Go on:          {again or command_for(run)}", None))
    return told


def how_to_take(run: Session) -> str:
    branch = run.spec.branch
    if is_url(run.spec.repo or ""):
        read, take = f"git fetch origin {branch} && git log -p HEAD..FETCH_HEAD", "git merge FETCH_HEAD"
    else:
        named = "" if run.spec.list_path == DEFAULT_LIST else f" {branch}"
        read, take = f"git log -p HEAD..{branch}", f"greenloop apply{named}"
    return f"Read the work:  {read}\nTake it:        {take}"


def command_for(run: Session) -> str:
    """What to type to go on with a run that is paused."""
    spec, orders = run.spec, run.board and run.board.orders
    if orders and spec.list_path:
        words, usual = ["run", *([spec.list_path] if spec.list_path != DEFAULT_LIST else [])], "tdd"
    # The run of a design is named after its file, which it protects.
    elif orders and any(path.startswith(spec.title) for path in orders.protected):
        words, usual = ["component", spec.title], "component"
    else:
        return f"greenloop resume {run.id}"
    workflow = next((path for path in orders.protected if path.endswith(".toml")), orders.workflow.name)
    words += ["--workflow", workflow] if workflow != usual else []
    words += [word for chosen in orders.only for word in ("--only", chosen)]
    words += ["--autonomy", orders.autonomy.value] if orders.autonomy else []
    words += ["--parallel", str(orders.parallel)] if orders.parallel > 1 else []
    return shlex.join(["greenloop", *words])


def next_moves(session: Session, shown: bool = False) -> str:
    id = session.id
    if session.proposal and session.proposal.level is not AutonomyLevel.MANUAL:
        # The proposal's own id, as the session's would also answer a later one that nobody has read.
        return f"greenloop approve {session.proposal.id}   or   greenloop reject {session.proposal.id}"
    if session.proposal or session.status in ("stuck", "failed", "cancelled"):
        by_hand = f"   or   greenloop takeover {id}" if session.spec.task and session.status != "cancelled" else ""
        return ("" if shown else f"greenloop show {id}   then   ") + f"greenloop retry {id}{by_hand}"
    return ""


def _skipped_boxes(report: RunReport) -> list[tuple[str, str | None]]:
    shown = report.skipped[:SKIPPED_SHOWN]
    rows = [f"{'skipped':<8} {f'line {box.line}':<10}  {one_line(box.text, 100)}" for box in shown]
    if more := len(report.skipped) - len(shown):
        rows.append(f"{'':<21}and {more:,} more")
    return [(row, "yellow") for row in rows]


def _completion(report: RunReport, edited: bool) -> tuple[str, str]:
    """The last word on a run that has done all it was given, which may be less than the list holds."""
    orders, count = report.run.board and report.run.board.orders, len(report.skipped)
    if edited:
        return "The list has changes that this run did not read. Run it again to take them.", "yellow"
    if report.untaken or (orders and (orders.only or orders.task)):
        return "The chosen tasks are complete.", "green"
    if count:
        boxes = "1 box is" if count == 1 else f"{count:,} boxes are"
        return f"No task is left to take, but {boxes} still open. `greenloop tasks` says why.", "yellow"
    return "All tasks complete!", "green"


def _has_work(run: Session) -> bool:
    """Whether its branch has a finished task, of this run or an earlier one, that its base lacks."""
    if run.context is None or run.data.get("tip") == run.context.base:
        return False
    return bool(run.data.get("landed")) or not run.data.get("only_marks")


def _remarks(task: TaskReport) -> list[str]:
    session = task.session
    if session is None:
        return ["It depends on a task that is not done."]
    if session.status == "done":
        named = {"unnoticed": "No test noticed when this was undone", "flaky": "Flaky"}
        return [
            *([f"No failing test first: the task is of the kind `{task.no_red}`."] if task.no_red else []),
            *(f"{words}: {some(session.data[name])}." for name, words in named.items() if session.data.get(name)),
        ]
    why = wording(session.proposal) if session.proposal else session.reason or session.note
    if session.status == "waiting" and not session.visit:
        why = f"{one_line(session.data.get('plan', ''), 600)} {why}"
    return list(filter(None, [why.strip()[:3000], next_moves(session)]))
