"""One session in full."""

import textwrap
from contextlib import suppress
from typing import Any

from orchestrator.cli import closing
from orchestrator.cli.output import COLOURS, duration, say
from orchestrator.core.errors import InputError
from orchestrator.core.events import Answered, Cancelled, Event, Retried, StepCompleted
from orchestrator.core.session import Session
from orchestrator.core.text import one_line
from orchestrator.core.work import GuardBlock, Work
from orchestrator.service.orders import find_checkout
from orchestrator.service.report import RunReport
from orchestrator.service.watch import describe
from orchestrator.store import ledger, sessions
from orchestrator.store.connection import Store


def in_repository(summaries: list[dict[str, Any]], repo: str | None) -> list[dict[str, Any]]:
    """Outside any repository, all of them."""
    with suppress(*([] if repo else [InputError])):
        checkout = find_checkout(repo)
        names = {None, str(checkout.root), checkout.git("remote", "get-url", "origin")} if checkout else {None, repo}
        return [each for each in summaries if each["repo"] in names]
    return summaries


def account(store: Store, session: Session) -> dict[str, Any]:
    work = Work() if session.board else Work.model_validate(session.data) if session.spec.task else Work()
    events = sessions.history(store, session.id)
    verdicts = [event for event in events if isinstance(event, StepCompleted) and event.ending.kind == "verdict"]
    outputs = [(event.step, event.ending.output) for event in verdicts if event.ending.kind == "verdict"]
    blocks = [GuardBlock.model_validate(block) for _, output in outputs for block in output.get("guard_blocks", ())]
    return {
        "id": session.id,
        "title": session.spec.title,
        "workflow": session.spec.workflow.name,
        "status": session.status,
        "step": session.visit.step if session.visit else None,
        "agent": session.agent,
        "run": session.run,
        "branch": session.spec.branch,
        "commit": work.commit,
        "reason": session.hold.reason if session.hold else None,
        "counters": session.counters,
        "usage": ledger.usage(store, session.id),
        "history": [
            {"at": event.at, "step": told[0], "note": told[1]} for event in events if (told := _describe(event))
        ],
        "plan": work.plan or work.design,
        "notes": work.notes,
        "interface": work.interface,
        "verdicts": [
            {"step": step, "verdict": review["verdict"], "feedback": review["feedback"]}
            for step, output in outputs
            if (review := output.get("reviews", {}).get(step))
        ],
        "feedback": list(work.feedback),
        "rejection": work.rejection,
        "disputes": [dispute.model_dump() for dispute in work.disputes],
        "guard_blocks": [block.model_dump() for block in dict.fromkeys(blocks)],
        "evidence": work.proof,
        "diagnosis": work.diagnosis,
        "proposal": session.proposal.model_dump(mode="json") if session.proposal else None,
        "decided": session.data.get("decided"),
        "diff": b"".join(sessions.blob(store, patch) for patch in work.patches).decode(errors="replace"),
    } | ({} if session.spec.repo else {"data": session.data})


def print_account(session: Session, document: dict[str, Any], report: RunReport | None) -> None:
    where = f" at {document['step']} ({document['agent']})" if document["step"] else ""
    say(session.spec.title, bold=True)
    say(
        f"{session.id} · {document['workflow']} · {session.status}{where} · ${document['usage']['usd']:.2f}",
        COLOURS.get(session.status),
    )
    if report:
        for text, colour in closing.lines(report):
            say(text, colour)
        return
    width = max((len(each["step"]) for each in document["history"]), default=0)
    sections = {
        "Waiting": document["reason"] if not session.proposal or not document["diagnosis"] else None,
        "Commit": document["commit"] and f"{document['commit']} on {document['branch']}",
        "History": "\n".join(
            f"{duration(each['at'] - session.created):>7}  {each['step']:<{width}} {one_line(each['note'], 140)}"
            for each in document["history"]
        ),
        "Plan": document["plan"],
        "Planner's notes": document["notes"] if document["notes"] != one_line(document["plan"], 600) else None,
        "Interface": document["interface"],
        "Verdicts": "\n".join(
            f"{each['step']}: {each['verdict']}  {each['feedback']}".strip() for each in document["verdicts"]
        ),
        "Feedback": "\n\n".join(document["feedback"]),
        "Why the tests went back": document["rejection"],
        "Disputes": "\n".join(
            f"{each['test']}: {each['reason']}\nAnswer: {each['answer']}" for each in document["disputes"]
        ),
        "Guard blocks": "\n".join(str(GuardBlock(**block)) for block in document["guard_blocks"]),
        "Evidence": document["evidence"],
        "Diagnosis": document["diagnosis"],
        "Data": "\n".join(f"{name}: {value}" for name, value in document.get("data", {}).items()),
        "Next": closing.next_moves(session),
    }
    for title, text in sections.items():
        if text:
            say(f"\n{title}", bold=True)
            say(textwrap.indent(text, "  "))
    if document["diff"]:
        say("\nDiff", bold=True)
        for line in document["diff"].splitlines():
            say(line, {"+": "green", "-": "red", "@": "cyan"}.get(line[:1]))


def _describe(event: Event) -> tuple[str, str] | None:
    match event:
        case Answered():
            return "proposal", f"{event.response.decision.value} by {event.by}. {event.response.reason}".strip()
        case Retried():
            return "retry", f"By {event.by}. {event.advice}".strip()
        case Cancelled():
            return "cancel", event.reason
    return describe(event)
