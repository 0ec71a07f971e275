"""The hidden note on the last line of what greenloop writes on a forge. It is how a fresh clone knows what is done."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from orchestrator.core.text import printable
from orchestrator.forge.model import Comment, Forge, ForgeError
from orchestrator.store.secret_formats import without_keys

OPENING = "<!-- greenloop "
NOTE = re.compile(rf"(?m)^{OPENING}(\{{.*\}}) -->\r?$")

Result = TypeVar("Result")


def with_note(text: str, **note: Any) -> str:
    """The text, with no key and nothing that could pass for a note, and then the note."""
    safe = without_keys(printable(text)).replace(OPENING, "<!- - greenloop ")
    return f"{safe.strip()}\n\n{OPENING}{json.dumps({'format': 1} | note)} -->"


def note_in(text: str) -> dict[str, Any]:
    with suppress(ValueError):
        if found := NOTE.search(text):
            return dict(json.loads(found[1]))
    return {}


def own_note(forge: Forge, comment: Comment) -> dict[str, Any]:
    """The note of a comment that greenloop wrote, under any of the accounts that may run it. A stranger's is void."""
    note = note_in(comment.text)
    is_own = (
        note
        and comment.author
        and (comment.is_bots or comment.author == forge.viewer or forge.may_write(comment.author))
    )
    return note if is_own else {}


def is_trusted(forge: Forge, comment: Comment) -> bool:
    """Whether a comment may become work: a person with write access wrote it."""
    return not (comment.is_bots or note_in(comment.text)) and forge.may_write(comment.author)


def again_if_in_doubt(look_then_write: Callable[[], Result]) -> Result:
    """Calls an idempotent function, and once more if the forge failed without saying whether it had written."""
    try:
        return look_then_write()
    except ForgeError as error:
        if not error.is_in_doubt:
            raise
    return look_then_write()
