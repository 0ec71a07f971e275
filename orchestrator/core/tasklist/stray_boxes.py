"""Recognises text that a person would take for a checkbox where Markdown sees none, so that it can be reported."""

import html
import re

# Editors leave these unseen, and a line that PowerShell appends as UTF-16 has a NUL after each character.
_INVISIBLE = re.compile("[\x00\xad\u200c-\u200f\u202a-\u202e\u2060-\u2069\ufe0e\ufe0f]")
_BLANK = r"[\s\u200b\ufeff\u2800]"
_BULLETS = r"[\s>]*+(?:(?:[-*+\u2010-\u2015\u2022\u2212\u25e6]|\\-|#{1,6}|\d[\d.]*+\)?)\s*+)*+"
_LEFT, _RIGHT = r"\\?[\[\uff3b\u3010]", r"\\?[\]\uff3d\u3011]"
# The last three are Wingdings' boxes, as Word pastes them.
_SQUARES = "\u2610\u25a1\u25a2\u25fb\u25fd\u274f-\u2752\u2b1c\U0001f532\U0001f533\U0001f78e\uf06f\uf071\uf0a8"

# An empty box, wherever it stands. `int[ ]` is a type, "[ ] means open" a legend, and a square among icons an icon.
_EMPTY = re.compile(
    rf"(?<![a-z\])\\]){_LEFT}{_BLANK}++{_RIGHT}(?! (?:=|means |to \[[xX]\]))"
    rf"|(?<![/=(\"'\u2705\U0001f300-\U0001faff])[{_SQUARES}](?![/=,)\"'])"
    r"|:(?:white_(?:large|medium|medium_small)_square|(?:black|white)_square_button):"
    r"|(?i:<input\b(?![^<>]{0,200}\schecked\b)[^<>]{0,200}\btype=[\"']?checkbox)"
)
# Forms that in mid-sentence are code or prose, so that they count only where a box belongs.
_DOUBTFUL = rf"(?:{_LEFT}{_BLANK}*+[-!~_/?.]?{_BLANK}*+{_RIGHT}(?![(\[:])|\({_BLANK}++\))"
_ID = r"[*_`\[]{0,3}(?:Task |[A-Z]{1,5}-?|#)?\d[\d.]*+[a-z]?[*_`\].:)]{0,4}\s++"
_LEADING = re.compile(rf"{_BULLETS}(?:\|\s*+)?(?:{_ID})?[*_]{{0,3}}{_DOUBTFUL}")
_IN_A_CELL = re.compile(rf"\|\s*+(?:[-*] )?(?:{_LEFT}[-!~_/?]{_RIGHT}|`\[ \]`|\[\](?=\s++[^\s|]))(?=[\s|]|$)")
_QUOTED = re.compile(rf"{_BULLETS}(?:{_ID})?`\[[ /]\]`(?! (?:=|means ))")
_TICKED = re.compile(rf"{_BULLETS}(?:{_LEFT}\s?[xX]\s?{_RIGHT}(?![(\[:])|[\u2611\u2612])")
_CODE_OR_COMMENT = re.compile(r"(?<!`)(`{1,3})(?!`).{1,500}?(?<!`)\1(?!`)|<!--.{0,500}?-->")


def has_open_box(line: str) -> bool:
    line = _as_seen(line)
    return bool(_LEADING.match(line) or _QUOTED.match(line) or _IN_A_CELL.search(line)) or has_empty_box(line)


def has_empty_box(words: str) -> bool:
    """Whether text that does not start its line, such as a task's own, holds an unticked box."""
    words = _as_seen(words)
    return bool(_EMPTY.search(words) and _EMPTY.search(_CODE_OR_COMMENT.sub(" code ", words)))


def starts_with_ticked_box(line: str) -> bool:
    return bool(_TICKED.match(_as_seen(line)))


def without_empty_boxes(words: str) -> str:
    return _EMPTY.sub("(empty box)", _as_seen(words)) if has_empty_box(words) else words


def _as_seen(text: str) -> str:
    return re.sub(r"&#?\w{1,8};", lambda entity: html.unescape(entity[0]), _INVISIBLE.sub("", text))
