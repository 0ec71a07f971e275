"""Shortening, formatting and escaping text for people and for models."""

import re
from collections.abc import Iterable

_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_TASK_TAG = re.compile(r"<(/?task)>", re.IGNORECASE)


def clip(text: str, most: int) -> str:
    """Shortens a text to about `most` characters. It keeps both ends, as a cause comes first and a conclusion last."""
    if len(text) <= most:
        return text
    half = most // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters cut …]\n{text[-half:]}"


def one_line(text: str, most: int = 200) -> str:
    line = " ".join(text.split())
    return line if len(line) <= most else line[: most - 1].rstrip() + "…"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(items: Iterable[str], most: int = 8) -> str:
    """The first few items, joined by commas, and how many more there are."""
    listed = list(items)
    return ", ".join(listed[:most]) + (f" and {len(listed) - most} more" if len(listed) > most else "")


def without_passwords(text: str) -> str:
    """Redacts the passwords in a text's URLs."""
    return re.sub(r"(?:(://[^/\s:@]*:)[^/\s]+(?=@)|([?&]password=)[^&\s]+)", r"\1\2[redacted]", text)


def printable(text: str) -> str:
    """Replaces the control characters that could move a terminal's cursor or reverse the direction of text."""
    return _CONTROLS.sub("\ufffd", text.replace("\r\n", "\n"))


def escape_task_tags(text: str) -> str:
    """Escapes `<task>` tags, so that only the task stands between them in a prompt, whatever anyone has written."""
    return _TASK_TAG.sub(r"&lt;\1&gt;", text)


def duration(seconds: float) -> str:
    minutes, seconds = divmod(max(0, int(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    if hours >= 48:
        return f"{hours // 24}d"
    return f"{hours}h {minutes:02}m" if hours else f"{minutes}m {seconds:02}s" if minutes else f"{seconds}s"
