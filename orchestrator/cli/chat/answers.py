"""Parses a person's answer to a confirmation.

One unknown word makes it unclear, and an unclear answer starts nothing.
"""

import re
from typing import Literal

Answer = Literal["yes", "continue", "new", "no"]

_PHRASES: dict[str, str] = {
    "continue": r"continue|resume|(carry|go) on|keep going|(pick (it )?up )?(from )?where (we|you|i) left off"
    r"|pick (it )?up",
    "new": r"(start|begin) (over|again)|new|anew|a?fresh|from scratch",
    "no": r"no|n|nope|nah|cancel|stop|abort|never ?mind|forget (it|that)|not now|neither",
    "not": r"don'?t|do not|not",
    "yes": r"yes|y|yeah|yep|yup|sure|ok|okay|all ?right|accept|confirm|proceed|go ahead|go for it|do (it|that)"
    r"|please do|sounds good|(^|(?<=yes ))correct$",
    "earlier": r"last|earlier|previous",
    "filler": r"please|thanks|thank you|let'?s|just|and|then|now|a|an|the|it|that|with|one|session"
    r"|start|begin|i want( to)?|i'?d like( to)?|instead",
}
_PHRASE = re.compile(" ?(?:" + "|".join(f"(?P<{name}>{words})" for name, words in _PHRASES.items()) + ")(?= |$)")
_UNSURE = re.compile(r"\bnot sure\b|\b(and|an?|the|with|just|to|let'?s|want|like)$")
"""The second half finds a sentence that was cut short."""
_STOP = re.compile(r"((please|no|ok|okay) )?(stop|cancel|abort)( (stop|it|that|this|the (work|session)|now|please))*")


def read_answer(text: str) -> Answer | None:
    """The answer's meaning, or None if it is unclear or says two things."""
    if "?" in text or text.rstrip().endswith("...") or _UNSURE.search(_words(text)):
        return None
    wanted: set[str] = set()
    refused: set[str] = set()
    for clause in re.split(r"[,.;:!\u2014]| - |(?<=\bno) (?=do)", text.lower()):
        said = _phrases(_words(clause))
        if said is None:
            return None
        if "not" in said:
            refused |= said - {"not", "earlier"} or {"yes"}
        else:
            wanted |= said
        if "no" in said and "new" in wanted:
            return None
    if {"new", "earlier"} <= wanted:
        return None
    wanted -= {"earlier"}
    if wanted & refused - {"no"}:
        return None
    if wanted <= {"no"}:
        # "Don't stop" is no refusal.
        return "no" if wanted or (refused and "no" not in refused) else None
    if refused == {"continue"} and wanted - {"no"} == {"new"}:
        return "new"
    if refused or "no" in wanted or {"continue", "new"} <= wanted:
        return None
    return "continue" if "continue" in wanted else "new" if "new" in wanted else "yes"


def says_stop(text: str) -> bool:
    """True if the text asks to stop.

    No model is needed to tell, so it works when the API is down or the budget is spent.
    """
    return "?" not in text and _STOP.fullmatch(_words(text)) is not None


def _words(text: str) -> str:
    return " ".join(re.sub(r'[,.;:!"]', " ", text.lower().replace("\u2019", "'")).split())


def _phrases(words: str) -> set[str] | None:
    found, at = set(), 0
    while at < len(words):
        if (phrase := _PHRASE.match(words, at)) is None:
            return None
        found.add(str(phrase.lastgroup))
        at = phrase.end()
    return found - {"filler"}
