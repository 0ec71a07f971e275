"""Prints one session in full, for `greenloop show`."""

import textwrap
from typing import Any

from orchestrator.cli.display import run_report
from orchestrator.cli.display.next_commands import commands_to_unblock
from orchestrator.cli.display.output import COLOURS, say
from orchestrator.core.session import Session
from orchestrator.core.text import duration, one_line
from orchestrator.core.work import GuardBlock
from orchestrator.views.diff import FileDiff
from orchestrator.views.run import RunReport
from orchestrator.views.session import verdict_text


def print_session(session: Session, document: dict[str, Any], report: RunReport | None, files: list[FileDiff]) -> None:
    where = f" at {document['step']} ({document['agent']})" if document["step"] else ""
    say(session.spec.title, bold=True)
    say(
        f"{session.id} · {document['workflow']} · {document['exact_status']}{where} · ${document['usage']['usd']:.2f}",
        COLOURS.get(document["exact_status"]),
    )
    for notice in document["notices"]:
        say(notice, "yellow")
    if report:
        for text, colour in run_report.report_lines(report):
            say(text, colour)
        return
    width = max((len(each["step"]) for each in document["history"]), default=0)
    sections = {
        "Task": document["text"].partition("\n")[2],
        "Why it is not done" if session.over else "Waiting": document["reason"]
        if not session.proposal or not document["diagnosis"]
        else None,
        "Commit": document["commit"] and f"{document['commit']} on {document['branch']}",
        "History": "\n".join(
            f"{duration(each['at'] - session.created):>7}  {each['step']:<{width}} {one_line(each['note'], 140)}"
            for each in document["history"]
        ),
        "Plan": document["plan"],
        "Planner's notes": document["notes"],
        "Interface": document["interface"],
        "Coder's remarks": document["remarks"],
        "Verdicts": "\n".join(verdict_text(each["step"], each) for each in document["verdicts"]),
        "Feedback": "\n\n".join(document["feedback"]),
        "Why the tests went back": document["rejection"],
        "Disputes": "\n".join(
            f"{each['test']}: {each['reason']}\nAnswer: {each['answer']}" for each in document["disputes"]
        ),
        "Guard blocks (refused reads and writes)": "\n".join(
            str(GuardBlock(**block)) for block in document["guard_blocks"]
        ),
        "Evidence": document["evidence"],
        "Diagnosis": document["diagnosis"],
        "Data": "\n".join(f"{name}: {value}" for name, value in document.get("data", {}).items()),
        "Next": document["exact_status"] != "done" and commands_to_unblock(session, shown=True),
    }
    for title, text in sections.items():
        if text:
            say(f"\n{title}", bold=True)
            say(textwrap.indent(text, "  "))
    if files:
        say("\nDiff", bold=True)
        say("\n".join(f"  {_heading(file)}" for file in files))
    for file in (each for each in files if each.hunks):
        say(f"\n{_heading(file)}", bold=True)
        for line in file.lines:
            say(line.removesuffix("\r"), {"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))


def _heading(file: FileDiff) -> str:
    counts = [f"+{file.added:,} -{file.removed:,}"] if file.hunks else []
    return f"{file.path}  ({', '.join([*file.notes, *counts])})"
