"""The grammar of a task's line: its box, text, id, parallel mark and dependencies."""

import re
from collections.abc import Iterator
from typing import NamedTuple

STUCK = " (STUCK)"
SUBTASKS = "<!-- subtasks -->"
VERBATIM = "verbatim"

# `[x](url)` and `[1][2]` are links. A star that another star closes is emphasis, not the mark of an optional item.
BOX = re.compile(
    r"\[(?P<mark>\s{0,3}(?:\w|[^\w\s\[\]]{1,2})?\s{0,3})\](?:(?<=\[ \])|(?![(\[:]))"
    r"(?P<optional>\\?\*(?=\s|[^*]*$))?"
)
TASK_HEADING = re.compile(
    r"\W{0,8}(?:task|iteration) (\d{1,9}(?:\.\d{1,9}){0,7}[a-z]?)(?: ?[\[(]P[\])])?[*_]* ?[:\uff1a]", re.I
)
PARALLEL = re.compile(r"(?<![\w)])(?:\[P\]|\(P\))(?!\()")

_NUMBER = r"\d{1,9}(?:\.\d{1,9}){0,7}[a-z]?"
_LABEL = re.compile(
    rf"(?:[\[(]P[\])] )?[*_`\[]{{0,3}}(?:Task (?P<named>{_NUMBER})|(?P<number>{_NUMBER})"
    rf"|(?P<code>(?:T|#|[A-Z]{{1,5}}-|[A-Z]{{1,5}}(?=\d{{3}})){_NUMBER}))(?P<stop>[.:)]?[*_`\]]{{0,3}}[.:]?)(?: |$)"
)
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u200b\ufeff]")
_CODE_SPAN = re.compile(r"`[^`]*`")

DEPENDS = re.compile(
    r"(?<![a-z])(?<!not )(?<!n't )(?<!longer )"
    r"(?:(?:depends?|dependent) (?:up)?on|blocked by|(?:depends|dependency|dependencies)(?=[*_]{0,3} ?:))"
    r"(?P<colon>[*_]{0,3} ?:)?[*_ ]{0,6}",
    re.I,
)
_ID = rf"(?:[A-Z]{{1,5}}-?|#)?{_NUMBER}"
_REFERENCE = re.compile(
    rf"[`*\[]{{0,3}}(?P<named>(?i:tasks?|iterations?) )?(?P<first>{_ID})"
    rf"(?:(?: ?(?:[-\u2013~]|\.\.) ?| (?:to|through) )(?:(?i:task) )?(?P<last>{_ID}))?(?![A-Za-z0-9]|\.\d)[`*\]]{{0,3}}"
)
_SEPARATOR = re.compile(r"(?: \([^()]{0,200}\))?(?: ?[,\u3001&+/] ?(?:and )?| and | (?=[A-Z]))")
_CLAUSE_END = re.compile(r"$|[^\w\s%]|_| [^\w\s]| and ")


class Reference(NamedTuple):
    """One id, or a range of them, after "depends on"."""

    first: str
    last: str | None
    # Whether the wording alone shows that a task is meant: "depends on T003" does, "depends on S3" does not.
    certain: bool


def one_line(text: str) -> str:
    return " ".join(_UNPRINTABLE.sub(" ", text).split())


def key_text(words: str) -> str:
    text = one_line(words)
    end = len(text)
    while text.endswith(STUCK, 0, end):
        end -= len(STUCK)
    return text[:end]


def label_of(text: str) -> str | None:
    found = _LABEL.match(text)
    # "404 page" starts with a number, but not with an id.
    if not found or (found["number"] and "." not in found["number"] and not found["stop"]):
        return None
    return found["named"] or found["number"] or found["code"]


def is_parallel(text: str) -> bool:
    return "P" in text and PARALLEL.search(_CODE_SPAN.sub("", text)) is not None


def references(line: str) -> Iterator[Reference]:
    lowered = line.lower()
    if "depend" not in lowered and "blocked" not in lowered:
        return
    # A quoted phrase is an example; a quoted word may be an id.
    line = _CODE_SPAN.sub(lambda span: "``" if " " in span[0] else span[0], one_line(line))
    for keyword in DEPENDS.finditer(line):
        at, named = keyword.end(), False
        while found := _REFERENCE.match(line, at):
            first = found["first"]
            named = named or bool(found["named"])
            if first[0].isdigit() and not named and not _CLAUSE_END.match(line, found.end()):
                break
            declared = bool(keyword["colon"]) and first[0].isdigit()
            yield Reference(first, found["last"], named or declared or bool(re.match(r"T\d{3}", first)))
            if not (separator := _SEPARATOR.match(line, found.end())):
                break
            at = separator.end()
