"""The words of a task's commit message: its subject and its body."""

import re
import textwrap

from orchestrator.core.work import Work

WIDTH = 72
LONGEST_SUBJECT = 100
_SENTENCE_END = re.compile(r"(?<!\be\.g)(?<!\bi\.e)[.!?] (?=[^a-z])")
_CLAUSE_END = re.compile(r"[,;] | [-\u2013\u2014(]+ ?| (?=(?:so|because|which|when|with|instead) )")
_LOOSE_END = re.compile(r"(?i)(?:\s+(?:a|an|the|and|or|of|to|in|on|for|by|as|at|from|with|is|that)|[\s,:;-])+$")


def proposed_message(work: Work, task: str) -> str:
    """The coder's subject and summary. With no subject, one is taken from the task, which the body then gives whole."""
    task = " ".join(task.split())
    subject = work.subject or subject_from(task)
    body = work.summary.strip().removeprefix(f"{subject}\n").strip()
    if body.rstrip(".") == subject:
        body = ""
    if not (body or work.subject or subject == task.rstrip(".")):
        body = task
    return "\n\n".join(filter(None, [subject, "\n".join(map(_wrapped, body.splitlines()))]))


def subject_from(text: str) -> str:
    """The start of a text as a subject: its first sentence, or else as many clauses, or words, as fit on a line."""
    text = " ".join(text.split())
    if len(text) > WIDTH:
        text = _SENTENCE_END.split(text)[0]
    if len(text) <= WIDTH:
        return text.rstrip(".") or text
    for boundary in (_CLAUSE_END, re.compile(" ")):
        heads = (text[: found.start()] for found in boundary.finditer(text) if 15 <= found.start() <= WIDTH)
        if whole := [head for head in heads if not (head.count("`") % 2 or head.count('"') % 2)]:
            return _LOOSE_END.sub("", whole[-1]) or whole[-1]
    return text[:WIDTH].rstrip()


def _wrapped(line: str) -> str:
    if line.startswith(("    ", "\t")):
        return line
    bullet = re.match(r"\s*([-*]|\d+\.) ", line)
    indent = " " * len(bullet[0]) if bullet else ""
    return textwrap.fill(line, WIDTH, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False)
