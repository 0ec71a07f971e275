"""A run's report as Markdown.

Users' and models' text is put in code spans and blocks, where it cannot become a mention, a link or markup.
"""

from collections import Counter
from collections.abc import Iterator

from orchestrator.core.markdown_text import block, code
from orchestrator.core.text import one_line, plural, printable, some
from orchestrator.store.secret_formats import without_keys
from orchestrator.views.costs import Costs
from orchestrator.views.run import RunReport
from orchestrator.views.session import delay, verdict_text, why
from orchestrator.views.task_status import BLOCKED_BECAUSE, DROPPED, TICKED_ELSEWHERE
from orchestrator.views.tasks import TaskView


def markdown(report: RunReport) -> str:
    unfinished_first = sorted(report.tasks, key=lambda task: task.status == "done")
    parts = [
        "\n\n".join(_opening(report)),
        *("\n\n".join(_task(task)) for task in unfinished_first),
        *(["\n\n".join(_costs(report.costs))] if report.costs and report.tokens else []),
        *(f"## Stuck before this run: {code(text)}" for text in report.stuck_before),
    ]
    # Workers redact what agents say. This is for what people wrote: titles and reasons.
    return without_keys(printable("\n\n".join(parts) + "\n"))


def _opening(report: RunReport) -> Iterator[str]:
    run, usage = report.run, report.usage
    counts = Counter(task.exact_status for task in report.tasks)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items()) or "None was taken up"
    unsure = f", and up to ${report.lost_usd:.2f} more" if report.lost_usd else ""
    yield f"# {code(run.spec.title)}"
    yield "\n".join(
        [
            f"- Run: `{run.id}`, {run.status}",
            *([f"- Branch: {code(run.spec.branch)}"] if run.spec.branch else []),
            f"- Tasks: {tally}",
            *([f"- Not taken up: {plural(report.untaken, 'open task')} of the list"] if report.untaken else []),
            *([f"- Still open, and not read as tasks: {len(report.skipped):,} of its boxes"] if report.skipped else []),
            f"- Cost: ${usage['usd']:.2f}{unsure}, for {plural(report.tokens, 'token')}",
        ]
    )
    if report.problem:
        yield f"What stopped it:\n\n{block(report.problem)}"
    elif run.status != "done" and not run.board and why(run):
        yield f"Why it is not done:\n\n{block(why(run))}"
    if excused := run.run_data.excused:
        yield f"Failing before the run, and so excused (they count against no task):\n\n{block(some(excused))}"
    if report.skipped:
        boxes = (f"line {box.line}: {one_line(box.text, 100)}\n  {box.why}" for box in report.skipped)
        yield "Open boxes that were skipped:\n\n" + block("\n".join(boxes))


def _costs(costs: Costs) -> Iterator[str]:
    yield f"## Cost\n\n{costs.total.cache_share:.0%} of the input was read from cache."
    for title, rows in {"Task": [*costs.by_task.values()], "Agent": costs.by_agent, "Model": costs.by_model}.items():
        lines = [f"| {title} | Cost | Tokens | From cache |", "|---|--:|--:|--:|"]
        for row in rows:
            name = code(one_line(row.name, 80)).replace("|", "\\|")
            lines.append(f"| {name} | ${row.usd:.2f} | {row.total_tokens:,} | {row.cache_share:.0%} |")
        yield "\n".join(lines)


def _task(task: TaskView) -> Iterator[str]:
    yield f"## {task.exact_status.capitalize()}: {code(task.text)}"
    if (session := task.session) is None:
        yield BLOCKED_BECAUSE
        return
    work, status = task.work, task.exact_status
    where = f", {session.status} at {session.visit.step}" if session.visit else ""
    yield f"Session `{session.id}`{where}" + (f", commit {task.commit[:10]}." if task.commit else ".")
    if status == "done" and session.end != "done":
        yield TICKED_ELSEWHERE
    elif status == "dropped":
        yield DROPPED
    sections = {
        "Why it is not done": why(session)
        if status not in ("done", "split", "dropped", "running", "paused")
        else delay(session),
        "Subtasks": "\n".join(work.subtasks) if status == "split" else "",
        "Change": work.summary if task.commit else "",
        "The coder's remarks": work.remarks,
        "Evidence": work.proof if task.commit else "",
        "Review": "\n".join(verdict_text(step, dict(each)) for step, each in work.reviews.items()),
        "Guard blocks (refused reads and writes)": "\n".join(map(str, work.guard_blocks)),
    }
    yield from (f"{title}:\n\n{block(text)}" for title, text in sections.items() if text)
