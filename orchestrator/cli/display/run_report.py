"""The report at the end of a run: what landed, what did not and why, and what to type next."""

import textwrap

from orchestrator.cli.display.next_commands import command_to_continue, commands_to_unblock, how_to_take
from orchestrator.cli.display.output import COLOURS, say, warn
from orchestrator.cli.display.proposal_prompt import proposal_text
from orchestrator.core.red_suite import FIX_TESTS
from orchestrator.core.session import Session
from orchestrator.core.text import duration, one_line, plural, some
from orchestrator.views.costs import Costs
from orchestrator.views.run import ALL_DONE, RunReport
from orchestrator.views.session import why
from orchestrator.views.task_status import BLOCKED_BECAUSE, DROPPED, TICKED_ELSEWHERE
from orchestrator.views.tasks import TaskView

SKIPPED_SHOWN, DEAREST_SHOWN = 20, 10


def print_report(report: RunReport, json: bool, taken: bool = False, edited: bool = False, again: str = "") -> None:
    """Prints the report.

    `taken` is true if the checkout has the work already, and `edited` if the list has changes that the run never read.
    """
    out = warn if json else say
    landed = [task for task in report.tasks if task.commit]
    if report.problem and not landed:
        warn(one_line(report.problem, 4000))
        return
    for text, colour in report_lines(report, taken, again or "the same command again", edited):
        out(text, colour)
    if report.problem:
        warn(one_line(report.problem, 4000), "red")


def report_lines(
    report: RunReport, taken: bool = False, again: str = "", edited: bool = False
) -> list[tuple[str, str | None]]:
    """The report's lines, each with its colour."""
    run = report.run
    lines: list[tuple[str, str | None]] = [("", None)] if report.tasks else []
    for task in report.tasks:
        word = task.exact_status
        lines.append((f"{word:<8} {(task.commit or '')[:10]:<10}  {one_line(task.text, 100)}", COLOURS.get(word)))
        lines += [(textwrap.indent(line, " " * 21), None) for line in _remarks(task)]
    lines += [(f"{'stuck':<8} {'earlier':<10}  {one_line(text, 100)}", "red") for text in report.stuck_before]
    if report.stuck_before:
        lines.append((" " * 21 + "`greenloop status` gives each one's id, for `greenloop retry`.", None))
    lines += _skipped_boxes(report)
    if report.proposed_settings:
        told = "An agent worked out these settings, for this run alone. To keep them, put them in greenloop.toml:"
        lines += [(f"\n{told}", "yellow"), (report.proposed_settings, None)]
    if excused := run.run_data.excused:
        lines.append(
            (f"\nFailing before the run, and so excused: {some(excused)}. They count against no task.", "yellow")
        )
    if report.tasks:
        unsure = f", and up to ${report.lost_usd:.2f} for replies that were lost" if report.lost_usd else ""
        spent = f"${report.usage['usd']:.2f} and {report.tokens:,} tokens{unsure}"
        lines.append((f"\n{spent}, in {duration(run.updated - run.created)}.", None))
        lines += [(line, None) for line in _cost_lines(report.costs)] if report.costs else []
    if report.exit_status == ALL_DONE:
        lines.append(_completion(report, edited))
    elif run.visit and run.hold and not report.problem:
        lines.append((run.hold.reason, "yellow"))
    elif run.status == "cancelled":
        lines.append((why(run), "yellow"))
    if _has_work(run) and not taken:
        lines.append((how_to_take(run), None))
    if not run.end:
        lines.append((f"Go on:          {again or command_to_continue(run)}", None))
    return lines


def _cost_lines(costs: Costs) -> list[str]:
    """Where the money went. Of many tasks, only the dearest are named."""
    if not costs.total.total_tokens:
        return []
    tasks = sorted(costs.by_task.values(), key=lambda each: -each.usd)
    parts = {"By task": tasks[:DEAREST_SHOWN], "By agent": costs.by_agent, "By model": costs.by_model}
    lines = [f"{costs.total.cache_share:.0%} of the input was read from cache."]
    for title, rows in parts.items():
        for place, row in enumerate(rows):
            figures = f"{f'${row.usd:.2f}':>8} {row.cache_share:>4.0%} cached"
            lines.append(f"  {'' if place else title:<9}{figures}  {one_line(row.name, 70)}")
        if title == "By task" and (rest := tasks[DEAREST_SHOWN:]):
            lines.append(f"{f'${sum(row.usd for row in rest):.2f}':>19}{'':<14}{plural(len(rest), 'other')}")
    return [*lines, ""]


def _skipped_boxes(report: RunReport) -> list[tuple[str, str | None]]:
    shown = report.skipped[:SKIPPED_SHOWN]
    rows = [f"{'skipped':<8} {f'line {box.line}':<10}  {one_line(box.text, 100)}" for box in shown]
    if more := len(report.skipped) - len(shown):
        rows.append(f"{'':<21}and {more:,} more")
    return [(row, "yellow") for row in rows]


def _completion(report: RunReport, edited: bool) -> tuple[str, str]:
    """The closing line for a run that has done all it was given, which may be less than the list holds."""
    options, count = report.run.board and report.run.board.orders, len(report.skipped)
    if edited:
        return "The list has changes that this run did not read. Run it again to take them.", "yellow"
    if options and options.task and options.task.amends:
        return _amended(report), "green"
    if report.run.spec.input.get(FIX_TESTS) and not report.tasks:
        return "No test fails, so there is nothing to fix.", "green"
    if report.untaken or (options and options.within is not None) or (options and (options.only or options.task)):
        return "The chosen tasks are complete.", "green"
    if count:
        boxes = "1 box is" if count == 1 else f"{count:,} boxes are"
        return f"No task is left to take, but {boxes} still open. `greenloop tasks` says why.", "yellow"
    return "All tasks complete!", "green"


def _amended(report: RunReport) -> str:
    work = report.tasks[-1].work if report.tasks else None
    if not (work and work.is_drop):
        return "The task is revised."
    if report.run.spec.list_path and work.mark and work.mark.kind == "dropped":
        return "The task is dropped, and its box is open again. Reword or delete it, or the next run does it anew."
    return "It is taken back."


def _has_work(run: Session) -> bool:
    """True if the run's branch has a finished task, of this run or an earlier one, that its base lacks."""
    if run.context is None or run.run_data.tip == run.context.base:
        return False
    return bool(run.run_data.landed) or not run.run_data.only_marks


def _remarks(task: TaskView) -> list[str]:
    session = task.session
    if session is None:
        return [BLOCKED_BECAUSE]
    if task.exact_status == "dropped":
        return [DROPPED]
    if session.status == "done":
        named = {
            "None of the task's own tests noticed when this was undone": task.work.unnoticed,
            "Flaky": task.work.flaky,
        }
        return [
            *([f"No failing test first: the task is of the kind `{task.no_red}`."] if task.no_red else []),
            *(f"{words}: {some(found)}." for words, found in named.items() if found),
        ]
    if task.exact_status == "done":
        return [TICKED_ELSEWHERE]
    reason = proposal_text(session.proposal) if session.proposal else why(session)
    if session.status == "waiting" and not session.visit:
        reason = f"{one_line(task.work.plan, 600)} {reason}"
    return list(filter(None, [reason.strip()[:3000], commands_to_unblock(session)]))
